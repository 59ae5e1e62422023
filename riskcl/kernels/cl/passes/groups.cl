// Sums of groups. Each adds its rows of `partials` and then its slots, always in the order listed, and becomes
// a row of `partials` itself, for its parent.

kernel void sum_groups(global const int *restrict sums, global const int *restrict row_starts,
                       global const int *restrict rows, global const int *restrict slot_starts,
                       global const int *restrict summed_slots, global const vstored *restrict slots,
                       global Sum *partials) {
    const size_t at = get_global_id(0), vectors = get_global_size(0);
    const int own = sums[get_global_id(1)];
    Sum sum = ZERO_SUM;
#pragma unroll 4
    for (int i = row_starts[own]; i < row_starts[own + 1]; i++) add_stored_sum(&sum, partials, rows[i], vectors, at);
#pragma unroll 8
    for (int i = slot_starts[own]; i < slot_starts[own + 1]; i++) add_to(&sum, slots[summed_slots[i] * vectors + at]);
    store_sum(partials, own, vectors, at, sum);
}
