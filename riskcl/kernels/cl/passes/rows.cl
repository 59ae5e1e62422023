// From scenario columns to the rows that pricing kernels read. Built in the widest precision that the device has.
//
// A row's terms each name a column (x) and a role (y), with a weight. The row is the sum of its LINEAR terms,
// or else it applies its mode to M = the product of its TIMES and OVER terms, and X = its EXPONENT terms.
//
// Neighbouring rows mostly read the same columns, and a load costs more than its arithmetic. So four rows form a
// bundle, whose terms have a weight for each row. That is zero where a row lacks the term.

enum { LINEAR, EXPONENT, TIMES, OVER, SIZE };
enum { PLAIN, CHANGE, GROWTH };  // L;  M exp(-X) - 1;  M exp(-X) (exp(L) - 1)

#define ROW_ARGUMENTS                                                                                   \
    global const void *restrict columns, const int column_count, const int is_double,                    \
    global const int *restrict modes, global const int *restrict starts,                                 \
    global const int2 *restrict terms, global const real4 *restrict weights
#define COLUMN(column)                     \
    READ_COLUMN(REAL, columns, is_double, \
                FIRST_COLUMN(get_global_id(0), column_count) + (size_t)(column) * (GRANULE / WIDTH))
#define EACH_ROW(i) _Pragma("unroll") for (int i = 0; i < 4; i++)

// Splits exp(x) into power x (1 + excess). Rows in float32 need it only to 1e-9, which takes half the work.
static vreal exp_excess(vreal x, vreal *power) {
#if REAL_BITS > STORE_BITS
    x = fabs(x) > 700 ? copysign((vreal)(700), x) : x;
    const vreal shifted = x * M_LOG2E + (0x1.8p52 + 1023);  // leaves the biased exponent in the low bits
    const vreal r = x - (shifted - (0x1.8p52 + 1023)) * M_LN2;
    *power = AS(double, AS(ulong, shifted) << 52);
    const vreal late = 1 / 120.0 + r * (1 / 720.0 + r * (1 / 5040.0 + r * (1 / 40320.0)));
    return r + r * r * (0.5 + r * (1 / 6.0 + r * (1 / 24.0 + r * late)));
#else
    *power = x < -1 ? exp(x) : (vreal)(1);
    return x < -1 ? (vreal)(0) : expm1(x);
#endif
}

// `span` is the vectors in a pricing work-group's block of scenarios.
kernel void make_rows(ROW_ARGUMENTS, const int row_count, const int span, global vstored *restrict rows) {
    const int begin = get_global_id(1) * ROWS_PER_ITEM, vector = get_global_id(0);
    rows += (size_t)(vector / span) * row_count * span + vector % span;
#pragma unroll 1
    for (int first = begin; first < min(begin + ROWS_PER_ITEM, row_count); first += 4) {
        vreal linear[4], exponent[4], scale[4];
        EACH_ROW(i) linear[i] = 0, exponent[i] = 0, scale[i] = 1;
        for (int at = starts[first / 4]; at < starts[first / 4 + 1]; at++) {
            const int2 term = terms[at];
            const real4 own = weights[at];
            const real weight[4] = {own.x, own.y, own.z, own.w};
            const vreal shock = COLUMN(term.x);
            if (term.y == LINEAR) {
                EACH_ROW(i) linear[i] += weight[i] * shock;
            } else if (term.y == EXPONENT) {
                EACH_ROW(i) exponent[i] += weight[i] * shock;
            } else if (term.y == TIMES) {
                EACH_ROW(i) scale[i] *= 1 + weight[i] * shock;
            } else {
                EACH_ROW(i) if (weight[i] != 0) scale[i] /= 1 + shock;
            }
        }
#ifdef CPU  // a GPU's arrays stay in registers only if unrolled. Elsewhere that only lengthens the build
#pragma unroll 1
        for (int i = 0; i < 4; i++) {
#else
        EACH_ROW(i) {
#endif
            if (first + i >= row_count) continue;
            const int mode = modes[first + i];
            vreal value = linear[i];
            if (mode != PLAIN) {
                vreal power, excess = exp_excess(-exponent[i], &power);
                const vreal factor = scale[i] * power * (1 + excess);
                if (mode == CHANGE) {
                    value = factor - 1;
                } else {
                    excess = exp_excess(value, &power);
                    value = factor * (power * excess + (power - 1));
                }
            }
            rows[(size_t)(first + i) * span] = CONVERT(STORE, value);
        }
    }
}

// Each scenario's largest absolute row, for each run of `share` bundles. The rows must be PLAIN.
// A SIZE term counts whatever its sign.
kernel void largest_rows(ROW_ARGUMENTS, const int bundle_count, const int share, global vreal *restrict largest) {
    const int first = get_global_id(1) * share;
    vreal most = 0;
    for (int bundle = first; bundle < min(first + share, bundle_count); bundle++) {
        vreal linear[4];
        EACH_ROW(i) linear[i] = 0;
        for (int at = starts[bundle]; at < starts[bundle + 1]; at++) {
            const real4 own = weights[at];
            const real weight[4] = {own.x, own.y, own.z, own.w};
            const vreal shock = COLUMN(terms[at].x), term = terms[at].y == SIZE ? fabs(shock) : shock;
            EACH_ROW(i) linear[i] += weight[i] * term;
        }
        EACH_ROW(i) most = fmax(most, fabs(linear[i]));
    }
    largest[get_global_id(1) * get_global_size(0) + get_global_id(0)] = most;
}
