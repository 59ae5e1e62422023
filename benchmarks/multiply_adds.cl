// Nothing but multiply-adds on registers, in enough independent chains to hide their latency.

kernel void multiply_adds(const int steps, global vreal *results) {
    const vreal factor = 1 - (real)get_global_id(0) / get_global_size(0), term = 1 - factor / 2;
    vreal chains[CHAINS], total = 0;
#pragma unroll
    for (int i = 0; i < CHAINS; i++) chains[i] = i + 1;
#pragma unroll 8
    for (int step = 0; step < steps; step++) {
#pragma unroll
        for (int i = 0; i < CHAINS; i++) chains[i] = fma(chains[i], factor, term);
    }
#pragma unroll
    for (int i = 0; i < CHAINS; i++) total += chains[i];
    results[get_global_id(0)] = total;
}
