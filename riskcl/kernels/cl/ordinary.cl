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

static void put(global float *ordinary, const int is_double, const size_t target, const real value) {
    if (is_double) ((global real *)ordinary)[target] = (stored)value;
    else ordinary[target] = (stored)value;
}

// Fits a curve's long end again, and writes its coefficients as further columns. market/extrapolation/long_end.py
// has the method. A pillar's shock x time is a sum of terms, and the long end starts at the last pillar.
// A piece has the leverage at its middle and at its end.
kernel void refit(global float *ordinary, const int is_double, const int is_smith_wilson,
                  const int pillar_count, global const int *restrict starts, global const int *restrict columns,
                  global const real *restrict loadings, global const real *restrict weights,
                  global const real *restrict limits, const int piece_count, global const real *restrict leverage,
                  global const real *restrict per_scale, const int first_column, global uchar *restrict was_held) {
    const size_t at = get_global_id(0), pitch = get_global_size(0);
    global real *const wide = (global real *)ordinary;
    real exponent = 0, gap_change = 0;
    for (int pillar = 0; pillar < pillar_count; pillar++) {
        exponent = 0;
        for (int term = starts[pillar]; term < starts[pillar + 1]; term++) {
            const size_t source = columns[term] * pitch + at;
            exponent += loadings[term] * (is_double ? wide[source] : (real)ordinary[source]);
        }
        gap_change += weights[pillar] * (is_smith_wilson ? expm1(-exponent) : exponent);
    }
    if (!is_smith_wilson) {
        put(ordinary, is_double, first_column * pitch + at, gap_change * per_scale[0]);
        return;
    }
    gap_change *= exp(exponent);
    if (gap_change < limits[0] || gap_change > limits[1]) {
        gap_change = gap_change < limits[0] ? limits[0] : limits[1];
        *was_held = 1;
    }
    real first = 0;
    for (int own = 0; own < 2 * piece_count; own += 2) {
        const real middle = -log1p(-gap_change * leverage[own]), last = -log1p(-gap_change * leverage[own + 1]);
        const size_t target = (first_column + own) * pitch + at;
        put(ordinary, is_double, target, last * per_scale[own]);
        put(ordinary, is_double, target + pitch, ((last + first) / 2 - middle) * per_scale[own + 1]);
        first = last;
    }
}
