// Payments on shared nodes: each instrument's P&L is a weighted sum of rows, one multiply-add a node.
//
// Instruments come in blocks of BATCH. A block lists the rows that any of them uses, and has a weight for
// each (row, instrument). The block's weights are its curves, and pass through local memory a stage at a time.

PASS_KERNEL price_nodes(PASS_ARGUMENTS, global const int *restrict block_starts,
                        global const int *restrict node_rows, global const real4 *restrict weights) {
    local real4 staged_weights[STAGE * BATCH / 4];
    local int staged_rows[STAGE];
    BATCH_MINIMA(BATCH);
    local const real *weight = (local const real *)staged_weights;
    global const vreal *rows = OWN_ROWS;
    Sum sum = ZERO_SUM;

    for (int first = chunk_starts[get_group_id(0)]; first < chunk_starts[get_group_id(0) + 1]; first += BATCH) {
        vreal pnl[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) pnl[i] = 0;

        const int stop = block_starts[first / BATCH + 1];
        for (int node = block_starts[first / BATCH]; node < stop; node += STAGE) {
            const int length = min(STAGE, stop - node);
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int i = get_local_id(0); i < length * (BATCH / 4); i += GROUP)
                staged_weights[i] = weights[(size_t)node * (BATCH / 4) + i];
            for (int i = get_local_id(0); i < length; i += GROUP) staged_rows[i] = node_rows[node + i];
            barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll UNROLL
            for (int n = 0; n < length; n++) {
                const vreal change = ROW(rows, staged_rows[n]);
#pragma unroll
                for (int i = 0; i < BATCH; i++) pnl[i] = fma((vreal)(weight[n * BATCH + i]), change, pnl[i]);
            }
        }
        if (routes[first].z >= BATCH) {
#pragma unroll
            for (int i = 0; i < BATCH - 1; i++) OWN_MINIMUM(i) = only_add(pnl[i], &sum);
        } else {
#pragma unroll
            for (int i = 0; i < BATCH - 1; i++) OWN_MINIMUM(i) = FINISH(pnl[i], first + i);
        }
        OWN_MINIMUM(BATCH - 1) = FINISH(pnl[BATCH - 1], first + BATCH - 1);  // a chunk's last has the sum to store
        FLUSH_MINIMA(first, BATCH);
    }
}
