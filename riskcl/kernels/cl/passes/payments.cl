// Discounted payments on curves that few instruments share, such as an issuer's. Work-items form the
// exponentials themselves, from the scenario columns, and a block of BATCH instruments shares them.
//
// A block has a run of nodes for each piece of each of its curves. On a piece, the base-2 log of the discount
// factor's change is a + b x + c x^2, for x from -1 to 1. Where a run has fewer payments than it would have
// nodes, its nodes are the payments themselves.
//
// runs[i]     its first node (x) and its scale row (y)
// limits[i]   the reciprocals of the largest |b| (x) and |c| (y) for which its nodes are accurate
// records     for each run, RECORDS x 4 columns, of which only the first USED count
// loadings    for each of those, its weights in a, b and c, and the share of float32's guard that it uses (w)
//
// A scenario past a block's limits prices that block's payments one by one instead, and past its guard in float64.

#if HAS_DOUBLE
#define WIDE double
#else
#define WIDE float
#endif
typedef PASTE(WIDE, 2) wide2;
typedef PASTE(WIDE, 4) wide4;

typedef struct {
    global const void *columns;
    size_t first;  // this work-item's vector in the first column
    int is_double;
    global const vreal *rows;
    global const int2 *runs;
    global const int *records;
    global const wide4 *loadings;
    global const int *span_starts;  // by entry
    global const int4 *spans;       // a run (x), and the first (y) and the stop (z) of an entry's payments in it
    global const wide2 *points;     // x, and present value
} Exact;

#define COLUMN(type, exact, column) \
    READ_COLUMN(type, exact.columns, exact.is_double, exact.first + (size_t)(column) * (GRANULE / WIDTH))

// Kahan's sum, so that the error does not grow with the number of terms.
#define ADD_EXACTLY(type, sum, lost, x)                            \
    {                                                              \
        const VECTOR(type) term = (x) - lost, total = sum + term; \
        lost = (total - sum) - term;                               \
        sum = total;                                               \
    }

#define ONE_BY_ONE(name, type, power_of_two)                                                          \
    static vreal name(const Exact exact, const int entry) {                                           \
        VECTOR(type) pnl = 0, lost = 0;                                                               \
        for (int index = exact.span_starts[entry]; index < exact.span_starts[entry + 1]; index++) {   \
            const int4 span = exact.spans[index];                                                     \
            VECTOR(type) a = 0, b = 0, c = 0;                                                         \
            for (int i = span.x * 4 * RECORDS; i < (span.x + 1) * 4 * RECORDS; i++) {                 \
                const VECTOR(type) shock = COLUMN(type, exact, exact.records[i]);                     \
                const wide4 loading = exact.loadings[i];                                              \
                a += (type)loading.x * shock, b += (type)loading.y * shock, c += (type)loading.z * shock; \
            }                                                                                         \
            const VECTOR(type) scale = 1 + CONVERT(type, ROW(exact.rows, exact.runs[span.x].y));      \
            for (int i = span.y; i < span.z; i++) {                                                   \
                const type x = exact.points[i].x, value = exact.points[i].y;                          \
                ADD_EXACTLY(type, pnl, lost, value * (scale * power_of_two(a + x * (b + x * c)) - 1)) \
            }                                                                                         \
        }                                                                                             \
        return CONVERT(REAL, pnl);                                                                    \
    }
ONE_BY_ONE(one_by_one, REAL, fast_exp2)
#define IS_GUARDED (HAS_DOUBLE && REAL_BITS == 32)
#if IS_GUARDED
ONE_BY_ONE(one_by_one_in_double, double, exp2)
#endif

PASS_KERNEL price_payments(PASS_ARGUMENTS, global const void *restrict columns, const int column_count,
                           const int is_double, global const int *restrict block_runs,
                           global const int2 *restrict runs, global const real2 *restrict limits,
                           global const int *restrict records, global const real4 *restrict loadings,
                           global const real *restrict nodes, global const real *restrict weights,
                           global const wide4 *restrict wide_loadings, global const int *restrict span_starts,
                           global const int4 *restrict spans, global const wide2 *restrict points) {
#ifndef CPU
    local real staged_weights[STAGE * BATCH] __attribute__((aligned(16)));
    local real staged_nodes[STAGE];
#endif
    BATCH_MINIMA(MINIMA);
    const Exact exact = {columns, FIRST_COLUMN(OWN_VECTOR, column_count), is_double, OWN_ROWS, runs, records,
                         wide_loadings, span_starts, spans, points};
    const int chunk_stop = chunk_starts[get_group_id(0) + 1];
    Sum sum = ZERO_SUM;

    for (int begin = chunk_starts[get_group_id(0)]; begin < chunk_stop; begin += MINIMA) {
        const int count = min(MINIMA, chunk_stop - begin);
        for (int first = begin; first < begin + count; first += BATCH) {
            vreal pnl[BATCH], unevenness = 0, size = 0;
#pragma unroll
            for (int i = 0; i < BATCH; i++) pnl[i] = 0;
#if BATCH == 1
            vreal earlier = 0, lost = 0;
#endif
            int run = block_runs[first / BATCH];
            const int stop = runs[block_runs[first / BATCH + 1]].x;
            for (int node = runs[run].x; node < stop; node += STAGE) {
                const int length = min(STAGE, stop - node);
#ifdef CPU  // its cache serves as well, and each barrier would spill every work-item's sums
                global const real *staged_weights = weights + (size_t)node * BATCH, *staged_nodes = nodes + node;
#else
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int i = get_local_id(0); i < length * BATCH; i += GROUP)
                    staged_weights[i] = weights[(size_t)node * BATCH + i];
                for (int i = get_local_id(0); i < length; i += GROUP) staged_nodes[i] = nodes[node + i];
                barrier(CLK_LOCAL_MEM_FENCE);
#endif
                for (int n = 0; n < length;) {
                    const int run_stop = runs[run + 1].x - node;
                    const vreal scale = 1 + ROW(exact.rows, runs[run].y);
                    vreal a = 0, b = 0, c = 0, own_size = 0;
#pragma unroll
                    for (int term = 0; term < USED; term += 4) {
                        const int record = run * RECORDS + term / 4;
                        const int4 column = ((global const int4 *)records)[record];
                        vreal shock[4];
#define READ_ALL(type)                                                                   \
    shock[0] = COLUMN_AS(type, column.x), shock[1] = COLUMN_AS(type, column.y), \
    shock[2] = COLUMN_AS(type, column.z), shock[3] = COLUMN_AS(type, column.w)
#define COLUMN_AS(type, column) \
    CONVERT(REAL, COLUMN_FROM(type, columns, exact.first, column))
                        if (is_double) READ_ALL(WIDE);
                        else READ_ALL(float);
#pragma unroll
                        for (int i = 0; i < 4; i++) {
                            if (term + i >= USED) continue;
                            const real4 loading = loadings[4 * record + i];
                            a += loading.x * shock[i], b += loading.y * shock[i], c += loading.z * shock[i];
                            own_size += loading.w * fabs(shock[i]);
                        }
                    }
                    const real2 limit = limits[run];
                    const vreal slope = limit.x * fabs(b), bend = limit.y * fabs(c), worse = FAST_MAX(slope, bend);
                    unevenness = FAST_MAX(unevenness, worse), size = FAST_MAX(size, own_size);

                    for (const int end = min(run_stop, length); n < end; n++) {
                        const real x = staged_nodes[n];
                        const vreal change = scale * fast_exp2(a + x * (b + x * c)) - 1;
#pragma unroll
                        for (int i = 0; i < BATCH; i++)
                            pnl[i] = fma((vreal)(staged_weights[n * BATCH + i]), change, pnl[i]);
                    }
                    run += n == run_stop;
                }
#if BATCH == 1  // which alone may have very many stages
                ADD_EXACTLY(REAL, earlier, lost, pnl[0])
                pnl[0] = node + STAGE < stop ? (vreal)(0) : earlier;
#endif
            }

            const bool any_uneven = least(-unevenness) < -1, any_large = IS_GUARDED && least(-size) < -1;
            if ((any_uneven || any_large) && !IS_PADDING) {
                vreal mended[BATCH];  // indexed at run time, so that `pnl` itself stays in registers
#pragma unroll
                for (int i = 0; i < BATCH; i++) mended[i] = pnl[i];
#pragma unroll 1
                for (int i = 0; i < BATCH; i++) {
                    if (any_uneven) mended[i] = unevenness > 1 ? one_by_one(exact, first + i) : mended[i];
#if IS_GUARDED
                    if (any_large) mended[i] = size > 1 ? one_by_one_in_double(exact, first + i) : mended[i];
#endif
                }
#pragma unroll
                for (int i = 0; i < BATCH; i++) pnl[i] = mended[i];
            }
#pragma unroll
            for (int i = 0; i < BATCH; i++) OWN_MINIMUM(first - begin + i) = FINISH(pnl[i], first + i);
        }
        FLUSH_MINIMA(begin, count);
    }
}
