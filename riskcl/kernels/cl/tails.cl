// Reducing a block's sums on the device, so that they need not leave it. risk/windows.py gives the method.

// Rows of sums have 8 bytes a scenario, with or without doubles.
kernel void gather_sums(global const uint2 *restrict sums, global const int *restrict rows, const int length,
                        global uint2 *restrict gathered) {
    const size_t at = get_global_id(0), row = get_global_id(1);
    if (at < length) gathered[row * length + at] = sums[(size_t)rows[row] * length + at];
}

#if HAS_DOUBLE

enum { BELOW, AT_LOW, INSIDE, AT_HIGH };

// A work-group for each window. Its counts and sums carry on from the blocks before, and each work-item keeps
// to its own scenarios, so the blocks' lengths change no bit. Values past a window's room are only counted.
kernel void tally_sums(global const double *restrict sums, const int length, global const int *restrict rows,
                       global const double2 *restrict edges, global const long *restrict room,
                       global int *counts, global double2 *restrict below_sums, global double *restrict inside) {
    const size_t window = get_global_id(1), own = window * LANES + get_global_id(0);
    const double low = edges[window].x, high = edges[window].y;
    double sum = below_sums[own].x, lost = below_sums[own].y;
    int below = 0, at_low = 0, at_high = 0;
    sums += (size_t)rows[window] * length;
    counts += 4 * window;
    for (int first = get_global_id(0); first < length; first += LOADS * LANES) {
        double loaded[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) loaded[i] = first + i * LANES < length ? sums[first + i * LANES] : NAN;
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            const double pnl = loaded[i];
            if (!(pnl <= high)) continue;
            if (pnl < low) {
                const double term = pnl - lost, total = sum + term;  // Kahan's sum
                lost = (total - sum) - term;
                sum = total;
                below++;
            } else if (pnl == low) {
                at_low++;
            } else if (pnl == high) {
                at_high++;
            } else {
                const long at = room[window] + atomic_inc(counts + INSIDE);
                if (at < room[window + 1]) inside[at] = pnl;
            }
        }
    }
    below_sums[own] = (double2)(sum, lost);
    if (below) atomic_add(counts + BELOW, below);
    if (at_low) atomic_add(counts + AT_LOW, at_low);
    if (at_high) atomic_add(counts + AT_HIGH, at_high);
}

#endif
