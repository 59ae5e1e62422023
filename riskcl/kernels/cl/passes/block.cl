// Kernels that gather, reduce and scatter, one scenario to a work-item (WIDTH is 1).
// `real` is the widest type that the device has, and `stored` is the run's precision.
// A launch prices `count` chosen scenarios of a block, padded to a pitch by repeating the last of them.

kernel void gather_columns(global const float *restrict shocks, const int is_double, const long scenario_stride,
                           const long column_stride, global const int *restrict chosen, const int count,
                           global real *restrict columns) {
    const size_t at = get_global_id(0), column = get_global_id(1);
    const size_t from = chosen[LESSER(at, (size_t)count - 1)] * scenario_stride + column * column_stride;
    columns[column * get_global_size(0) + at] = is_double ? ((global const real *)shocks)[from] : shocks[from];
}

// The rung of each scenario: how many bounds its severity exceeds, or past the top if a guard exceeds one.
kernel void choose_rungs(global const real *restrict severities, const int severity_rows,
                         global const real *restrict guards, const int guard_rows,
                         global const real *restrict bounds, const int rung_count, global uchar *restrict rungs) {
    const size_t at = get_global_id(0), pitch = get_global_size(0);
    int rung = 0;
    for (int row = 0; row < severity_rows; row++)
        while (rung < rung_count && severities[row * pitch + at] > bounds[rung]) rung++;
    for (int row = 0; row < guard_rows; row++)
        if (guards[row * pitch + at] > 1) rung = rung_count;
    rungs[at] = rung;
}

// Adds up each group's partial sums, always in the order listed.
kernel void sum_groups(global const real *restrict partials, global const int *restrict starts,
                       global const int *restrict members, global const int *restrict chosen, const int count,
                       const int block_length, global Sum *restrict sums) {
    const size_t at = get_global_id(0), pitch = get_global_size(0), group = get_global_id(1);
    if (at >= count) return;
    Sum sum = ZERO_SUM;
    for (int i = starts[group]; i < starts[group + 1]; i++) {
#if HAS_DOUBLE
        sum += partials[members[i] * pitch + at];
#else
        add_to(&sum, partials[2 * members[i] * pitch + at]);
        sum.low += partials[(2 * members[i] + 1) * pitch + at];
#endif
    }
    store_sum(sums, group, block_length, chosen[at], sum);
}

// `finished` gives the instrument that each entry of a pass finishes, or -1.
kernel void lower_worst(global const stored *restrict minima, const int entry_count, const int work_groups,
                        global const int *restrict finished, global stored *restrict worst) {
    const size_t entry = get_global_id(0);
    if (entry >= entry_count || finished[entry] < 0) return;
    stored low = worst[finished[entry]];
    for (int group = 0; group < work_groups; group++) low = LESSER(low, minima[group * (size_t)entry_count + entry]);
    worst[finished[entry]] = low;
}

// The kept instruments' slots come first.
kernel void scatter_cube(global const stored *restrict slots, global const int *restrict chosen, const int count,
                         const int block_length, global stored *restrict cube) {
    const size_t at = get_global_id(0), row = get_global_id(1);
    if (at < count) cube[row * block_length + chosen[at]] = slots[row * get_global_size(0) + at];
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
