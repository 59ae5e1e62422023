// The lowest or highest log of a price so far. Within a step it is drawn from the Brownian bridge.
//
// prices[i]: its first step (x), its sign (y), which is 1 for the highest, and the two words of its name.
// steps[i]: its day (x), and the row to write (y) or NO_ROW. Read i is the price then.
kernel void track_extremes(READ_ARGUMENTS, global const vuint *restrict paths, const uint key0, const uint key1,
                           global const int4 *restrict prices, global const int2 *restrict steps,
                           global const real *restrict variances) {
    const Reads reads = READS;
    const int4 price = prices[get_global_id(1)];
    vreal before = 0, highest = 0;
    for (int step = price.x; step < prices[get_global_id(1) + 1].x; step++) {
        const vreal after = price.y * read_of(reads, step);
        vreal reach = GREATER(before, after);
        if (variances[step] > 0) {
            vuint word[4] = {paths[get_global_id(0)], (vuint)(price.z), (vuint)(steps[step].x), (vuint)(price.w | 1)};
            philox(word, key0, key1);
            const vreal uniform = (CONVERT(REAL, (price.y > 0 ? word[0] : word[1]) >> 9) + (real)0.5) * (real)0x1p-23;
            const vreal square = (after - before) * (after - before) + 2 * variances[step] * fabs(fast_log(uniform));
            reach = (before + after + fast_sqrt(square)) / 2;
        }
        highest = GREATER(highest, reach), before = after;
        if (steps[step].y != NO_ROW) out[OWN(steps[step].y)] = price.y * highest;
    }
}
