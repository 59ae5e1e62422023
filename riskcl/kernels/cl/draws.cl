// Monte Carlo scenarios, in float32. Scenario i is a function of the seed and i alone.
// Only additions, products and fused multiply-adds are used, so every device draws the same bits.

#define COUNTER_ARGUMENTS \
    global const vuint *restrict scenarios, const uint key0, const uint key1, global const uint2 *restrict names

// The second axis of each grid counts work-groups of scenarios, and the first counts batches of factors.
// Work-groups that run together then read the same scenarios, which stay in the cache.
#define ITEM (get_global_id(1) * get_local_size(0) + get_local_id(0))
#define OWN(row) ((size_t)(row) * items + ITEM)
#ifdef CPU  // a core reads one work-item's normals in turn, where a GPU reads one of each item's at once
#define NORMAL(k) normals[ITEM * (4 * (rank / 4 + 1)) + (k)]
#else
#define NORMAL(k) normals[OWN(k)]
#endif

// Normal 0 gives the copula's scale, and the next `rank` are mixed into the common factors.
kernel void draw_normals(const int items, const int rank, COUNTER_ARGUMENTS, global vfloat *restrict normals) {
    const int first = 4 * get_group_id(0);
#if BY_NAME
    for (int k = first; k < first + 4; k++) NORMAL(k) = named_normal(scenarios[ITEM], names[k], key0, key1);
#else
    vfloat normal[4];
    four_normals(scenarios[ITEM], COMMON_STREAM, get_group_id(0), key0, key1, normal);
#pragma unroll
    for (int i = 0; i < 4; i++) NORMAL(first + i) = normal[i];
#endif
}

// A Chebyshev series over [0, limit]; series[0] is 2 / limit, and SERIES coefficients follow it.
static vfloat chebyshev(global const float *series, const vfloat at) {
    vfloat x = fma(at, (vfloat)(series[0]), (vfloat)(-1.0f)), next = 0, after = 0;
    x = x > 1.0f ? (vfloat)(1.0f) : x;
    for (int k = SERIES; k > 1; k--) {
        const vfloat here = fma(x + x, next, series[k] - after);
        after = next;
        next = here;
    }
    return fma(x, next, series[1] - after);
}

// What a Student t copula multiplies all of a scenario's unit normals by.
static vfloat copula_scale(global const float *copula, const vfloat normal) {
    return STUDENT ? polynomial_exp2(chebyshev(copula, normal + NORMAL_REACH)) : (vfloat)(1.0f);
}

// An empirical margin's shock, where the nearer tail has this probability. Each half has `count` rows.
static vfloat empirical(global const float4 *rows, const int count, const vfloat normal, const vfloat tail) {
    const Lanes side = {normal};
    Lanes each = {tail};
    int low[WIDTH];
#pragma unroll
    for (int i = 0; i < WIDTH; i++) low[i] = side.lane[i] > 0 ? count : 0;
    for (int span = count; span > 1; span -= span / 2) {  // the scenarios' searches overlap their loads
#pragma unroll
        for (int i = 0; i < WIDTH; i++) low[i] += (rows[low[i] + span / 2].x <= each.lane[i]) * (span / 2);
    }
#pragma unroll
    for (int i = 0; i < WIDTH; i++) {
        const float4 row = rows[low[i]];
        const float share = (each.lane[i] - row.x) * row.z;
        each.lane[i] = fma(LESSER(share, 1.0f), row.w, row.y);
    }
    return each.all;
}

// A factor's scales are its deviation (x), whether it is relative (y), its mean (z), and its row of the
// copula's `variables` (w), or zero if it has none. The other arrays are those of `Margins`.
#define MARGIN_ARGUMENTS                                                                                     \
    global const vfloat *restrict normals, global const float *restrict copula,                               \
    global const float4 *restrict scales, global const int4 *restrict shapes, global const float *restrict series, \
    global const float4 *restrict quantiles, global vfloat *restrict variables
enum { NORMAL_MARGIN, STUDENT_MARGIN, EMPIRICAL_MARGIN };

// A factor's shock, from its unit normal.
static vfloat shock_of(vfloat x, const int factor, const vfloat shared, const int items, MARGIN_ARGUMENTS) {
    const float4 own = scales[factor];
    if (own.w != 0) variables[OWN(own.w)] = x;
    if (STUDENT) {
        const vfloat squeezed = polynomial_log(1.0f + polynomial_log(fma(fabs(x), shared, (vfloat)(1.0f))));
        x = copysign(chebyshev(copula + SERIES + 1, squeezed), x);
    }
#if MARGINS
    const int4 shape = shapes[factor];
    if (shape.x != NORMAL_MARGIN) {
        const vfloat power = chebyshev(series + (shape.x == STUDENT_MARGIN ? shape.y * (SERIES + 1) : 0), fabs(x));
        if (shape.x == EMPIRICAL_MARGIN)
            return empirical(quantiles + shape.y, shape.z, x, polynomial_exp2(fma(x * x, (vfloat)(-0.5f * M_LOG2E_F), power)));
        x *= polynomial_exp2(power);
    }
    x = fma(x, (vfloat)(own.x), (vfloat)(own.z));
    if (shape.x == STUDENT_MARGIN && own.y != 0) x = clamp(x, -LARGEST_LOG_RETURN, LARGEST_LOG_RETURN);
#else
    x *= own.x;
#endif
    if (own.y == 0) return x;
    vfloat scale;
    const vfloat excess = exp2_excess(x * M_LOG2E_F, &scale);
    return fma(scale, excess, scale - 1.0f);
}
#define SHOCK_OF(x, factor) \
    shock_of(x, factor, shared, items, normals, copula, scales, shapes, series, quantiles, variables)

#define STAGE 128  // normals whose loadings are in local memory at once

// The common factors, BATCH at a time, taken in `order`. A batch's loadings end where they are all zero.
// `units` gets the unit normals; it is `shocks` itself if nothing else will read them.
kernel void mix_normals(const int items, const int rank, MARGIN_ARGUMENTS, const int count,
                        global const int *restrict order, global const int *restrict starts,
                        global const float *restrict loadings, global vfloat *units, global vfloat *shocks) {
    const int batch = get_group_id(0), first = batch * BATCH, depth = starts[batch + 1] - starts[batch];
    vfloat mixed[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++) mixed[i] = 0;
#ifndef CPU
    local float staged[STAGE * BATCH] __attribute__((aligned(16)));
#endif
    for (int begin = 0; begin < depth; begin += STAGE) {
        const int length = min(STAGE, depth - begin);
        global const float *own = loadings + (size_t)(starts[batch] + begin) * BATCH;
#ifdef CPU
        global const float *staged = own;
#else
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = get_local_id(0); i < length * BATCH; i += get_local_size(0)) staged[i] = own[i];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
#endif
        for (int k = 0; k < length; k++) {
            const vfloat normal = NORMAL(begin + k + 1);
#pragma unroll
            for (int i = 0; i < BATCH; i++) mixed[i] = fma((vfloat)(staged[k * BATCH + i]), normal, mixed[i]);
        }
    }
#pragma unroll
    for (int i = 0; i < BATCH; i++)
        if (first + i < count) units[OWN(order[first + i])] = mixed[i];

    const vfloat shared = copula_scale(copula, NORMAL(0));
    if (batch == 0) variables[OWN(0)] = shared;
    for (int place = first; place < min(first + BATCH, count); place++) {
        const int factor = order[place];
        shocks[OWN(factor)] = SHOCK_OF(units[OWN(factor)], factor);
    }
}

// The further factors, BATCH at a time. Their rows follow those of the `common_count` common factors.
kernel void draw_further(const int items, const int rank, MARGIN_ARGUMENTS, COUNTER_ARGUMENTS,
                         const int common_count, const int count, global const int *restrict starts,
                         global const int *restrict common, global const float *restrict weights,
                         global const float *restrict specific, global const vfloat *restrict units,
                         global vfloat *restrict shocks) {
    const int first = get_group_id(0) * BATCH, stop = min(first + BATCH, count);
    const vfloat shared = copula_scale(copula, NORMAL(0));
    vfloat own[4] = {0, 0, 0, 0};  // the next factors' normals
    for (int factor = first; factor < stop; factor++) {
        if (BY_NAME) own[0] = named_normal(scenarios[ITEM], names[1 + rank + factor], key0, key1);
        else if (factor % 4 == 0) four_normals(scenarios[ITEM], SPECIFIC_STREAM, factor / 4, key0, key1, own);
        vfloat x = specific[factor] * own[0];
        own[0] = own[1], own[1] = own[2], own[2] = own[3];
        for (int at = starts[factor]; at < starts[factor + 1]; at++)
            x = fma((vfloat)(weights[at]), units[OWN(common[at])], x);
        shocks[OWN(common_count + factor)] = SHOCK_OF(x, common_count + factor);
    }
}
