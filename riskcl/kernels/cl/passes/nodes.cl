// Payments on shared nodes: each instrument's P&L is a weighted sum of rows, one multiply-add a node.
//
// Instruments come in blocks of BATCH. A block lists the rows that any of them uses, and has a weight for
// each (row, instrument). The block's weights are its curves, and pass through local memory a stage at a time.

PASS_KERNEL price_nodes(PASS_ARGUMENTS, global const int *restrict block_starts,
                        global const int *restrict node_rows, global const real *restrict weights) {
#ifndef CPU
    local real staged_weights[STAGE * BATCH] __attribute__((aligned(16)));
    local int staged_rows[STAGE];
#endif
    BATCH_MINIMA(MINIMA);
    global const vreal *rows = OWN_ROWS;
    const int chunk_stop = chunk_starts[get_group_id(0) + 1];
    Sum sum = ZERO_SUM;

    for (int begin = chunk_starts[get_group_id(0)]; begin < chunk_stop; begin += MINIMA) {
        const int count = min(MINIMA, chunk_stop - begin);
        for (int first = begin; first < begin + count; first += BATCH) {
            vreal pnl[BATCH];
#pragma unroll
            for (int i = 0; i < BATCH; i++) pnl[i] = 0;

            const int stop = block_starts[first / BATCH + 1];
            for (int node = block_starts[first / BATCH]; node < stop; node += STAGE) {
                const int length = min(STAGE, stop - node);
#ifdef CPU  // its cache serves as well, and each barrier would spill every work-item's sums
                global const real *staged_weights = weights + (size_t)node * BATCH;
                global const int *staged_rows = node_rows + node;
#else
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int i = get_local_id(0); i < length * (BATCH / 4); i += GROUP)
                    ((local real4 *)staged_weights)[i] = ((global const real4 *)weights)[(size_t)node * (BATCH / 4) + i];
                for (int i = get_local_id(0); i < length; i += GROUP) staged_rows[i] = node_rows[node + i];
                barrier(CLK_LOCAL_MEM_FENCE);
#endif
#pragma unroll UNROLL
                for (int n = 0; n < length; n++) {
                    const vreal change = ROW(rows, staged_rows[n]);
#pragma unroll
                    for (int i = 0; i < BATCH; i++) pnl[i] = fma((vreal)(staged_weights[n * BATCH + i]), change, pnl[i]);
                }
            }
            const int last = BATCH - 1;  // which often has the sum to store
            if (routes[first].z > last) {
#pragma unroll
                for (int i = 0; i < last; i++) OWN_MINIMUM(first - begin + i) = only_add(pnl[i], &sum);
            } else {
#pragma unroll
                for (int i = 0; i < last; i++) OWN_MINIMUM(first - begin + i) = FINISH(pnl[i], first + i);
            }
            OWN_MINIMUM(first - begin + last) = FINISH(pnl[last], first + last);
        }
        FLUSH_MINIMA(begin, count);
    }
}
