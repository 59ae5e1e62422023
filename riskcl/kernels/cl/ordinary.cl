// From scenario columns to ordinary shocks, one scenario to a work-item (WIDTH is 1).
// `real` is the widest type that the device has, and `stored` is the run's precision.

// Each ordinary column is its source times a scale (x), and at least a floor (y).
kernel void make_ordinary(global const float *restrict shocks, const int is_double, const long scenario_stride,
                          const long column_stride, const int count, global const int *restrict sources,
                          global const real2 *restrict scalings, const int column_count, const int keeps_double,
                          global float *restrict ordinary) {
    const size_t at = get_global_id(0), from = LESSER(at, (size_t)count - 1) * scenario_stride;
#pragma unroll
    for (int step = 0; step < COLUMNS_PER_ITEM; step++) {
        const int column = min((int)get_global_id(1) * COLUMNS_PER_ITEM + step, column_count - 1);
        const size_t source = from + sources[column] * column_stride, target = column * get_global_size(0) + at;
        const real2 scaling = scalings[column];
        real shock = is_double ? ((global const real *)shocks)[source] : shocks[source];
        // Rounded to the run's precision, so that drawn scenarios and their copy in a file give the same bits.
        if (scaling.x != 1) shock = (stored)(shock * scaling.x);
        if (shock < scaling.y) shock = scaling.y;
        if (keeps_double) ((global real *)ordinary)[target] = shock;
        else ordinary[target] = shock;
    }
}
