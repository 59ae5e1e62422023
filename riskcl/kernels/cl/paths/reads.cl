// What the kernels that value on paths share.
//
// A row holds one number for each path of a block. The first axis of every grid runs over vectors of paths.
// A read is a constant plus a weighted sum of rows.

#define READ_ARGUMENTS                                                                                      \
    global const vstored *rows, global vstored *out, global const int *restrict read_starts,                \
    global const int *restrict read_rows, global const real *restrict read_weights,                         \
    global const real *restrict read_constants
#define OWN(row) ((size_t)(row) * get_global_size(0) + get_global_id(0))
#define ROW(row) CONVERT(REAL, rows[OWN(row)])
#define NO_ROW (-1)

typedef struct {
    global const vstored *rows;
    global const int *starts, *sources;
    global const real *weights, *constants;
} Reads;
#define READS {rows, read_starts, read_rows, read_weights, read_constants}

static vreal read_of(const Reads reads, const int read) {
    vreal sum = reads.constants[read];
    for (int i = reads.starts[read]; i < reads.starts[read + 1]; i++)
        sum += reads.weights[i] * CONVERT(REAL, reads.rows[OWN(reads.sources[i])]);
    return sum;
}

// A value in the reporting currency, on the paths where its trade still exists.
static vreal scaled(global const vstored *rows, vreal value, const int scale, const int gate) {
    if (scale != NO_ROW) value *= ROW(scale);
    return gate == NO_ROW ? value : value * ROW(gate);
}

// Kahan's sum, since a netting set may have a million terms.
static void add_term(vreal *sum, vreal *lost, const vreal term) {
    const vreal whole = term - *lost, total = *sum + whole;
    *lost = (total - *sum) - whole;
    *sum = total;
}
