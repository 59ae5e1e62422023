// Kernels that gather, reduce and scatter, one scenario to a work-item (WIDTH is 1).
// `real` is the widest type that the device has, and `stored` is the run's precision.
// A launch prices `count` chosen scenarios of a block, padded to a pitch by repeating the last of them.
// Without a list of them, they are the block's first.
#define CHOSEN(at) (chosen ? chosen[at] : (at))

// Lays the `wanted` columns out as columns.cl reads them, first among `column_count`. A negative one is all zero.
kernel void gather_columns(global const float *restrict shocks, const int is_double, const long scenario_stride,
                           const long column_stride, global const int *restrict chosen, const int count,
                           global const int *restrict wanted, const int wanted_count, global float *restrict columns,
                           const int column_count, const int to_double) {
    const size_t at = get_global_id(0), from = CHOSEN(LESSER(at, (size_t)count - 1)) * scenario_stride;
    const size_t to = at / GRANULE * column_count * GRANULE + at % GRANULE;
#pragma unroll
    for (int step = 0; step < COLUMNS_PER_ITEM; step++) {
        const int place = min((int)get_global_id(1) * COLUMNS_PER_ITEM + step, wanted_count - 1);
        const size_t source = from + max(wanted[place], 0) * column_stride, target = to + (size_t)place * GRANULE;
        if (is_double) ((global real *)columns)[target] = wanted[place] < 0 ? 0 : ((global const real *)shocks)[source];
        else if (to_double) ((global real *)columns)[target] = wanted[place] < 0 ? 0 : shocks[source];
        else columns[target] = wanted[place] < 0 ? 0 : shocks[source];
    }
}

static real most(global const real *restrict rows, const int count) {
    real largest = 0;
    for (int row = 0; row < count; row++) largest = fmax(largest, rows[row * get_global_size(0) + get_global_id(0)]);
    return largest;
}

// The rung of each scenario is how many bounds its severity exceeds, or past the top if a node guard exceeds one.
// Each tier of formulas that it widens adds `rung_count + 1`. Such scenarios are few, so they skip the lower rungs.
kernel void choose_rungs(global const real *restrict severities, const int severity_rows,
                         global const real *restrict node_guards, const int node_rows,
                         global const real *restrict long_guards, const int long_rows,
                         global const real *restrict short_guards, const int short_rows,
                         global const real *restrict bounds, const int rung_count, global uchar *restrict rungs) {
    const real severity = most(severities, severity_rows);
    int rung = most(node_guards, node_rows) > 1 ? rung_count : 0;
    while (rung < rung_count && severity > bounds[rung]) rung++;
    const int tiers = most(short_guards, short_rows) > 1 ? 2 : most(long_guards, long_rows) > 1;
    rungs[get_global_id(0)] = tiers ? max(rung, rung_count - 1) + tiers * (rung_count + 1) : rung;
}

// `finished` gives the instrument that each entry of a pass finishes, or -1.
kernel void lower_worst(global const stored *restrict minima, const int entry_count, const int work_groups,
                        global const int *restrict finished, global stored *restrict worst) {
    const size_t entry = get_global_id(0);
    if (entry >= entry_count || finished[entry] < 0) return;
    stored low = worst[finished[entry]];
#pragma unroll 16
    for (int group = 0; group < work_groups; group++) {
        const stored own = minima[group * (size_t)entry_count + entry];
        low = LESSER(low, own);
    }
    worst[finished[entry]] = low;
}

// The sums come first among the partials.
kernel void scatter_sums(global const real *restrict partials, global const int *restrict chosen, const int count,
                         const int block_length, global real *restrict sums) {
    const size_t at = get_global_id(0), row = get_global_id(1);
    if (at < count) sums[row * block_length + CHOSEN(at)] = partials[row * get_global_size(0) + at];
}

// The kept instruments' slots come first.
kernel void scatter_cube(global const stored *restrict slots, global const int *restrict chosen, const int count,
                         const int block_length, global stored *restrict cube) {
    const size_t at = get_global_id(0), row = get_global_id(1);
    if (at < count) cube[row * block_length + CHOSEN(at)] = slots[row * get_global_size(0) + at];
}

// Add one number to each row of the sums, and of the cube.
kernel void raise_sums(global const real *restrict by, const int block_length, global real *restrict sums) {
    if (get_global_id(0) < block_length) sums[get_global_id(1) * block_length + get_global_id(0)] += by[get_global_id(1)];
}

kernel void raise_cube(global const stored *restrict by, const int block_length, global stored *restrict cube) {
    if (get_global_id(0) < block_length) cube[get_global_id(1) * block_length + get_global_id(0)] += by[get_global_id(1)];
}

// One work-group for each (row of the cube, row of weights); the host adds its work-items' parts.
kernel void weigh_cube(global const stored *restrict cube, global const real *restrict weights,
                       const int rows, const int block_length, global real *restrict parts) {
    const size_t row = get_global_id(1), weighting = get_global_id(2);
    real part = 0;
    for (int at = get_global_id(0); at < block_length; at += get_global_size(0))
        part += cube[row * block_length + at] * weights[weighting * block_length + at];
    parts[(weighting * rows + row) * get_global_size(0) + get_global_id(0)] = part;
}
