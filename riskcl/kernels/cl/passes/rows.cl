// From scenario columns to the rows that pricing kernels read. Built in the widest precision that the device has.
//
// A row's terms each name a column (x) and a role (y), with a weight. The row is the sum of its LINEAR terms,
// or else it applies its mode to M = the product of its TIMES and OVER terms, and X = its EXPONENT terms.

enum { LINEAR, EXPONENT, TIMES, OVER, SIZE };
enum { PLAIN, CHANGE, GROWTH };  // L;  M exp(-X) - 1;  M exp(-X) (exp(L) - 1)

#define ROW_ARGUMENTS                                                                                   \
    global const void *restrict columns, const int column_count, const int is_double,                    \
    global const int *restrict modes, global const int *restrict starts,                                 \
    global const int2 *restrict terms, global const real *restrict weights
#define COLUMN(column)                     \
    READ_COLUMN(REAL, columns, is_double, \
                FIRST_COLUMN(get_global_id(0), column_count) + (size_t)(column) * (GRANULE / WIDTH))

// `span` is the vectors in a pricing work-group's block of scenarios.
kernel void make_rows(ROW_ARGUMENTS, const int row_count, const int span, global vstored *restrict rows) {
    const int first = get_global_id(1) * ROWS_PER_ITEM, vector = get_global_id(0);
    rows += (size_t)(vector / span) * row_count * span + vector % span;
    for (int row = first; row < min(first + ROWS_PER_ITEM, row_count); row++) {
        vreal linear = 0, exponent = 0, scale = 1;
        for (int i = starts[row]; i < starts[row + 1]; i++) {
            const int2 term = terms[i];
            const vreal shock = COLUMN(term.x);
            if (term.y == LINEAR) linear += weights[i] * shock;
            else if (term.y == EXPONENT) exponent += weights[i] * shock;
            else if (term.y == TIMES) scale *= 1 + shock;
            else scale /= 1 + shock;
        }
        const int mode = modes[row];
        if (mode != PLAIN) {
            scale *= exp(-exponent);
            linear = mode == CHANGE ? scale - 1 : scale * expm1(linear);
        }
        rows[(size_t)row * span] = CONVERT(STORE, linear);
    }
}

// Each scenario's largest absolute row, for each run of `share` rows. The rows must be PLAIN.
// A SIZE term counts whatever its sign.
kernel void largest_rows(ROW_ARGUMENTS, const int row_count, const int share, global vreal *restrict largest) {
    const int first = get_global_id(1) * share;
    vreal most = 0;
    for (int row = first; row < min(first + share, row_count); row++) {
        vreal linear = 0;
        for (int i = starts[row]; i < starts[row + 1]; i++) {
            const vreal term = weights[i] * COLUMN(terms[i].x);
            linear += terms[i].y == SIZE ? fabs(term) : term;
        }
        most = fmax(most, fabs(linear));
    }
    largest[get_global_id(1) * get_global_size(0) + get_global_id(0)] = most;
}
