// Prices the legs of one kind, whose `leg_value` precedes this file.
//
// legs[i] holds a leg's first number (x), first read (y) and scale row (z); the next leg's bound them.
// A leg's P&L subtracts this same code's value at zero shock, so that rounding cancels and no shock gives
// exactly zero. A first launch with `calibrating` set records those values.

PASS_KERNEL price_formulas(PASS_ARGUMENTS, global const int *restrict leg_starts, global const int4 *restrict legs,
                           global const real *restrict numbers, global const int4 *restrict read_rows,
                           global const real4 *restrict read_weights, global real *restrict base_values,
                           global uchar *restrict flags, const int calibrating) {
    BATCH_MINIMA(MINIMA);
    global const vreal *rows = OWN_ROWS;
    const int stop = chunk_starts[get_group_id(0) + 1];
    Sum sum = ZERO_SUM;

    for (int first = chunk_starts[get_group_id(0)]; first < stop; first += MINIMA) {
        const int count = min(MINIMA, stop - first);
        for (int entry = first; entry < first + count && !IS_PADDING; entry++) {
            vreal pnl = 0;
            for (int index = leg_starts[entry]; index < leg_starts[entry + 1]; index++) {
                const int4 own = legs[index], next = legs[index + 1];
                const Leg leg = {next.x - own.x - 1, next.y - own.y, numbers + own.x + 1,
                                 read_rows + (size_t)own.y * RECORDS, read_weights + (size_t)own.y * RECORDS,
                                 rows, flags + entry};
                const vreal value = leg_value(leg);
                if (calibrating) {
                    if (get_local_id(0) == 0) base_values[index] = ((Lanes){value}).lane[0];
                    continue;
                }
                const real base = base_values[index];
                const vreal scale = ROW(rows, own.z);
                pnl += numbers[own.x] * (unfused_difference(value, base) + value * scale);
            }
            OWN_MINIMUM(entry - first) = FINISH(pnl, entry);
        }
        FLUSH_MINIMA(first, count);
    }
}
