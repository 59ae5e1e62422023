// Adds the legs of one kind, whose `leg_value` precedes this file, to their targets.
//
// legs[i]: its first number (x), its count of numbers (y), its first read (z) and its count of reads (w).
// scales[i]: its scale row (x) and its gate row (y).
kernel void sum_formulas(READ_ARGUMENTS, global const int *restrict targets, global const int *restrict starts,
                         global const int4 *restrict legs, global const int2 *restrict scales,
                         global const real *restrict numbers) {
    const int item = get_global_id(1);
    vreal sum = CONVERT(REAL, out[OWN(targets[item])]), lost = 0;
    for (int i = starts[item]; i < starts[item + 1]; i++) {
        const int4 own = legs[i];
        const Leg leg = {own.y - 1, own.w, numbers + own.x + 1, own.z, READS};
        add_term(&sum, &lost, scaled(rows, numbers[own.x] * leg_value(leg), scales[i].x, scales[i].y));
    }
    out[OWN(targets[item])] = CONVERT(STORE, sum);
}
