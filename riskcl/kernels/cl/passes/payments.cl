// Discounted payments, point by point. Curves of any length pass through local memory a stage at a time.
//
// stages[i]  first point (x), first run (y), runs (z) and scale row (w) of up to STAGE points of one leg
// runs[i]    the points that share a quadratic: its first row (x), and where they stop within the stage (y)
// points[i]  years since the run's knot (x), and present value (y)
// The quadratic's three rows give the base-2 log of the discount factor's change.

PASS_KERNEL price_payments(PASS_ARGUMENTS, global const int *restrict stage_starts,
                           global const int4 *restrict stages, global const real *restrict stage_values,
                           global const int2 *restrict runs, global const real2 *restrict points) {
    local real2 curve[STAGE];
    local Minimum batch_minima[BATCH * MINIMA_PITCH];
    global const vreal *rows = OWN_ROWS;
    const int stop = chunk_starts[get_group_id(0) + 1];
    Sum sum = ZERO_SUM;

    for (int first = chunk_starts[get_group_id(0)]; first < stop; first += BATCH) {
        const int count = min(BATCH, stop - first);
        for (int entry = first; entry < first + count; entry++) {
            vreal pnl = 0, lost = 0;
            for (int index = stage_starts[entry]; index < stage_starts[entry + 1]; index++) {
                const int4 stage = stages[index];
                const int length = runs[stage.y + stage.z - 1].y;
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int i = get_local_id(0); i < length; i += GROUP) curve[i] = points[stage.x + i];
                barrier(CLK_LOCAL_MEM_FENCE);

                vreal change = 0;
                for (int r = stage.y, i = 0; r < stage.y + stage.z; r++) {
                    const int2 run = runs[r];
                    const vreal a = ROW(rows, run.x), b = ROW(rows, run.x + 1), c = ROW(rows, run.x + 2);
                    for (; i < run.y; i++) {
                        const real2 point = curve[i];
                        change += point.y * (fast_exp2(a + point.x * (b + point.x * c)) - 1);
                    }
                }
                // Kahan's sum over stages, so that the error does not grow with the curve's length.
                const vreal scale = ROW(rows, stage.w);
                const vreal term = change * (1 + scale) + stage_values[index] * scale - lost, total = pnl + term;
                lost = (total - pnl) - term;
                pnl = total;
            }
            OWN_MINIMUM(entry - first) = finish(pnl, routes[entry], slots, &sum);
        }
        FLUSH_MINIMA(first, count);
    }
    STORE_PARTIAL(sum);
}
