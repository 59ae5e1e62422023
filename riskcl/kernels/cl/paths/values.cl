// Rows that many legs read, and the values of linear legs. The second axis of each grid runs over `targets`.

enum { SUM, EXPONENTIAL, ALL_POSITIVE };

kernel void make_rows(READ_ARGUMENTS, const int mode, global const int *restrict targets) {
    const Reads reads = READS;
    const int read = get_global_id(1);
    vreal value = 1;
    if (mode == ALL_POSITIVE) {
        for (int i = read_starts[read]; i < read_starts[read + 1]; i++) value = ROW(read_rows[i]) > 0 ? value : 0;
    } else {
        value = read_of(reads, read);
        if (mode == EXPONENTIAL) value = fast_exp(value);
    }
    out[OWN(targets[read])] = value;
}

// pieces[i]: its scale row (x), its gate row (y), its first node's row (z) and its count of nodes (w).
// terms[i]: its scale row (x), its gate row (y), and whether only its growth is paid (z). Its reads are 2i,
// the discounting, and 2i + 1, that growth.
kernel void sum_linear(READ_ARGUMENTS, const int adds, global const int *restrict targets, const int node_pitch,
                       global const int *restrict piece_starts, global const int4 *restrict pieces,
                       global const real *restrict node_weights, global const int *restrict term_starts,
                       global const int4 *restrict terms, global const real *restrict amounts) {
    const Reads reads = READS;
    const int item = get_global_id(1);
    vreal sum = adds ? out[OWN(targets[item])] : (vreal)(0), lost = 0;
    for (int i = piece_starts[item]; i < piece_starts[item + 1]; i++) {
        const int4 piece = pieces[i];
        global const real *weights = node_weights + (size_t)i * node_pitch;
        vreal value = piece.w ? 0 : weights[0];
        for (int node = 0; node < piece.w; node++) value += weights[node] * ROW(piece.z + node);
        add_term(&sum, &lost, scaled(rows, value, piece.x, piece.y));
    }
    for (int i = term_starts[item]; i < term_starts[item + 1]; i++) {
        const int4 term = terms[i];
        vreal value = amounts[i] * fast_exp(-read_of(reads, 2 * i));
        if (term.z) value *= fast_expm1(read_of(reads, 2 * i + 1));
        add_term(&sum, &lost, scaled(rows, value, term.x, term.y));
    }
    out[OWN(targets[item])] = sum;
}

// Margin calls, and then each path's own adjustments. `out` holds the netting sets' values.
//
// dates[set][date]: the cells of its value (x), of the value that is called on (y), of its value net of
// collateral (z), and of the weight of that date in its trades' shares (w). All but the first may be NO_ROW.
// terms[set]: threshold (x), minimum transfer (y), independent amount (z).
// losses[set][date]: the share of the exposure that is expected to be lost, ours (x) and theirs (y).
kernel void net_values(READ_ARGUMENTS, const int count, global const int *restrict deflators,
                       global const int4 *restrict dates, global const real4 *restrict terms,
                       global const real2 *restrict losses, global const int2 *restrict adjustments) {
    const int set = get_global_id(1);
    const real4 own = terms[set];
    vreal held = 0, ours = 0, theirs = 0;
    for (int date = 0; date < count; date++) {
        const int4 cells = dates[set * count + date];
        const vreal value = out[OWN(cells.x)], deflator = out[OWN(deflators[date])];
        vreal net = value;
        if (cells.y != NO_ROW) {
            const vreal called = out[OWN(cells.y)];
            const vreal due = GREATER(called - own.x, (vreal)(0)) + LESSER(called + own.x, (vreal)(0));
            held = fabs(due - held) < own.y ? held : due;
            out[OWN(cells.z)] = net = value - held - own.z;
        }
        const vreal exposure = deflator * GREATER(net, (vreal)(0));
        ours += losses[set * count + date].x * exposure;
        theirs += losses[set * count + date].y * deflator * GREATER(-net, (vreal)(0));
        if (cells.w != NO_ROW) out[OWN(cells.w)] = value != 0 ? exposure / value : (vreal)(0);
    }
    out[OWN(adjustments[set].x)] = ours;
    out[OWN(adjustments[set].y)] = theirs;
}
