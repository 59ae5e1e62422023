// Projected payments that are not on shared nodes. Nothing is interpolated: a *point* is one payment's three
// times, and a block of BATCH instruments prices each of its distinct points once.
//
// Loads cost more here than arithmetic. So a block's points come in runs that read the same scenario columns,
// and those stay in registers.
//
// runs[i]   its first point (x) and its scale row (y)
// records   for each run, TERMS columns of the discount curve, then as many of the projection curve.
//           Only the first DISCOUNTING and the first GROWING of them count
// shares    for each run, the share of float32's guard that each of the latter uses
// points    for each point, its columns' weights, then its value to each instrument of the block
//
// The discount's weights give the base-2 log of its factor's change. A smaller factor shrinks a payment's error,
// so only a rise by more than exp(GUARD) counts. A scenario past either guard prices that block again in float64.

#define TERMS (4 * RECORDS)
#define NUMBERS (2 * TERMS + BATCH)  // of a point
#define IS_GUARDED (HAS_DOUBLE && REAL_BITS == 32)

#define COLUMN_AT(column) (first_column + (size_t)(column) * (GRANULE / WIDTH))
#define COLUMN(type, column) CONVERT(REAL, COLUMN_FROM(type, columns, first_column, column))
#define READ_RUN(type)                                                                        \
    _Pragma("unroll") for (int i = 0; i < 2 * RECORDS; i++) {                                 \
        const int4 column = records[2 * RECORDS * run + i];                                   \
        shock[4 * i] = COLUMN(type, column.x), shock[4 * i + 1] = COLUMN(type, column.y);     \
        shock[4 * i + 2] = COLUMN(type, column.z), shock[4 * i + 3] = COLUMN(type, column.w); \
    }

#if IS_GUARDED
// Replaces one scenario's P&L. Taking the scenarios singly leaves the registers to the usual case.
static void price_in_double(Lanes *pnl, const int lane, global const void *columns, const size_t first_column,
                            const int is_double, global const vreal *rows, global const int *block_runs,
                            global const int2 *runs, global const int *records, global const double *points) {
    double total[BATCH] = {0};
    for (int run = block_runs[0]; run < block_runs[1]; run++) {
        const double scale = 1.0 + ((global const real *)&ROW(rows, runs[run].y))[lane];
        double shock[2 * TERMS];
        for (int i = 0; i < 2 * TERMS; i++) {
            const size_t at = COLUMN_AT(records[2 * TERMS * run + i]) * WIDTH + lane;
            shock[i] = is_double ? ((global const double *)columns)[at] : ((global const float *)columns)[at];
        }
        for (int point = runs[run].x; point < runs[run + 1].x; point++) {
            global const double *own = points + (size_t)point * NUMBERS;
            double discount = 0, growth = 0;
            for (int i = 0; i < TERMS; i++)
                discount += own[i] * shock[i], growth += own[TERMS + i] * shock[TERMS + i];
            const double change = scale * exp2(discount) * expm1(growth);
            for (int i = 0; i < BATCH; i++) total[i] += own[2 * TERMS + i] * change;
        }
    }
    for (int i = 0; i < BATCH; i++) pnl[i].lane[lane] = total[i];
}
#endif

PASS_KERNEL price_projections(PASS_ARGUMENTS, global const void *restrict columns, const int column_count,
                              const int is_double, global const int *restrict block_runs,
                              global const int2 *restrict runs, global const int4 *restrict records,
                              global const real *restrict shares, global const real *restrict points,
                              global const void *restrict wide_points) {
#ifndef CPU
    local real staged[STAGE * NUMBERS] __attribute__((aligned(16)));
#endif
    BATCH_MINIMA(MINIMA);
    global const vreal *rows = OWN_ROWS;
    const size_t first_column = FIRST_COLUMN(OWN_VECTOR, column_count);
    const int chunk_stop = chunk_starts[get_group_id(0) + 1];
    Sum sum = ZERO_SUM;

    for (int begin = chunk_starts[get_group_id(0)]; begin < chunk_stop; begin += MINIMA) {
        const int count = min(MINIMA, chunk_stop - begin);
        for (int first = begin; first < begin + count; first += BATCH) {
            vreal pnl[BATCH], part[BATCH], size = 0, highest = 0;
#pragma unroll
            for (int i = 0; i < BATCH; i++) pnl[i] = part[i] = 0;

            int run = block_runs[first / BATCH];
            const int stop = runs[block_runs[first / BATCH + 1]].x;
            for (int point = runs[run].x; point < stop; point += STAGE) {
                const int length = min(STAGE, stop - point);
#ifdef CPU  // as in payments.cl
                global const real *staged = points + (size_t)point * NUMBERS;
#else
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int i = get_local_id(0); i < length * NUMBERS; i += GROUP)
                    staged[i] = points[(size_t)point * NUMBERS + i];
                barrier(CLK_LOCAL_MEM_FENCE);
#endif
                for (int n = 0; n < length;) {
                    const int run_stop = runs[run + 1].x - point;
                    const vreal scale = 1 + ROW(rows, runs[run].y);
                    vreal shock[2 * TERMS], own_size = 0;
#if HAS_DOUBLE
                    if (is_double) {
                        READ_RUN(double)
                    } else
#endif
                    {
                        READ_RUN(float)
                    }
#pragma unroll
                    for (int i = 0; i < GROWING; i++) own_size += shares[TERMS * run + i] * fabs(shock[TERMS + i]);
                    size = FAST_MAX(size, own_size);

                    for (const int end = min(run_stop, length); n < end; n++) {
                        const int at = n * NUMBERS;
                        vreal discount = staged[at] * shock[0], growth = staged[at + TERMS] * shock[TERMS];
#pragma unroll
                        for (int i = 1; i < TERMS; i++) {
                            if (i < DISCOUNTING) discount = fma((vreal)(staged[at + i]), shock[i], discount);
                            if (i < GROWING) growth = fma((vreal)(staged[at + TERMS + i]), shock[TERMS + i], growth);
                        }
                        highest = FAST_MAX(highest, discount);
                        const vreal change = fast_exp2(discount) * mostly_small_expm1(growth);
#pragma unroll
                        for (int i = 0; i < BATCH; i++)
                            part[i] = fma((vreal)(staged[at + 2 * TERMS + i]), change, part[i]);
                    }
                    if (n == run_stop) {  // and not at a stage's end, which depends on the device
                        run++;
#pragma unroll
                        for (int i = 0; i < BATCH; i++) pnl[i] = fma(scale, part[i], pnl[i]), part[i] = 0;
                    }
                }
            }
#if IS_GUARDED
            size = FAST_MAX(size, highest * (1 / ((real)GUARD * LOG2_E)));
            if (ANY(size > 1) && !IS_PADDING) {
                Lanes sizes = {size}, mended[BATCH];  // indexed at run time, so that `pnl` stays in registers
#pragma unroll
                for (int i = 0; i < BATCH; i++) mended[i].all = pnl[i];
#pragma unroll 1
                for (int lane = 0; lane < WIDTH; lane++)
                    if (sizes.lane[lane] > 1)
                        price_in_double(mended, lane, columns, first_column, is_double, rows,
                                        block_runs + first / BATCH, runs, (global const int *)records,
                                        (global const double *)wide_points);
#pragma unroll
                for (int i = 0; i < BATCH; i++) pnl[i] = mended[i].all;
            }
#endif
#pragma unroll
            for (int i = 0; i < BATCH; i++) OWN_MINIMUM(first - begin + i) = FINISH(pnl[i], first + i);
        }
        FLUSH_MINIMA(begin, count);
    }
}
