// Sums across instruments, of double accuracy: a double, or else a pair of floats.

#if HAS_DOUBLE

typedef VECTOR(double) Sum;
#define ZERO_SUM ((Sum)(0))
static void add_to(Sum *sum, const vstored x) { *sum += CONVERT(double, x); }

#else

typedef struct {
    vstored high, low;
} Sum;
#define ZERO_SUM ((Sum){(vstored)(0), (vstored)(0)})
static void add_to(Sum *sum, const vstored x) {
    const vstored high = sum->high + x, kept = high - sum->high;
    sum->low += (sum->high - (high - kept)) + (x - kept);
    sum->high = high;
}

#endif

// Without doubles a row of sums is a row of high parts, followed by a row of low parts.
static void store_sum(global Sum *sums, const size_t row, const size_t row_length, const size_t at, const Sum sum) {
#if HAS_DOUBLE
    sums[row * row_length + at] = sum;
#else
    ((global vstored *)sums)[2 * row * row_length + at] = sum.high;
    ((global vstored *)sums)[(2 * row + 1) * row_length + at] = sum.low;
#endif
}

static void add_stored_sum(Sum *sum, global const Sum *sums, const size_t row, const size_t row_length,
                           const size_t at) {
#if HAS_DOUBLE
    *sum += sums[row * row_length + at];
#else
    add_to(sum, ((global const vstored *)sums)[2 * row * row_length + at]);
    sum->low += ((global const vstored *)sums)[(2 * row + 1) * row_length + at];
#endif
}
