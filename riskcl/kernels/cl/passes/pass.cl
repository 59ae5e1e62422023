// What every pricing kernel shares.
//
// A pass prices one kind of leg. Work-group (c, g) takes chunk c of the pass's instruments under the g-th
// GROUP x WIDTH scenarios. An instrument with legs of several kinds carries its P&L from pass to pass in a
// slot, and its last pass finishes it: only whole instruments enter the sums and the worst P&L.

// routes[entry]: the slot to add (x) and the slot to store (y), or -1; whether to add the P&L to the running
// sum (z); and the row of `partials` that then takes that sum (w), or -1. Where this entry and the next few only
// add to the sum, z is one more than their count.
#define PASS_ARGUMENTS                                                                              \
    global const vreal *restrict all_rows, const int row_count, global const int *restrict chunk_starts, \
    global const int4 *restrict routes, global vstored *restrict slots, global Sum *restrict partials,   \
    global stored *restrict minima, const int entry_count, const int scenario_count

#if defined(REGISTERS) && defined(NVIDIA)  // its compiler ignores a limit on registers if it knows the group's size
#define PASS_KERNEL kernel void
#else
#define PASS_KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#endif

// Rows are laid out by work-group, so that each reads one compact block.
#define OWN_ROWS in_registers(all_rows + get_group_id(1) * row_count * GROUP + get_local_id(0))
#define ROW(rows, row) STRIDED(global const vreal, rows, row, GROUP)
#define OWN_VECTOR (get_group_id(1) * GROUP + get_local_id(0))
#define IS_PADDING (OWN_VECTOR * WIDTH >= scenario_count)  // it may skip slow work, since its P&L is never read
#define VECTOR_COUNT (get_num_groups(1) * GROUP)
#define SLOT(slot) STRIDED(global vstored, slots + OWN_VECTOR, slot, VECTOR_COUNT)
#define MINIMA_PITCH (GROUP + 4)  // avoids bank conflicts when read across, four at a time
#define BATCH_MINIMA(count) \
    local Minimum batch_minima[(count) * MINIMA_PITCH] __attribute__((aligned(4 * sizeof(Minimum))))

// Keeps an address in registers, which NVIDIA's compiler would work out again for each load.
static global const vreal *in_registers(global const vreal *address) {
#ifdef NVIDIA
    asm("" : "+l"(address));
#endif
    return address;
}

// A work-item's worst P&L. A CPU keeps the whole vector, since its steps across lanes are slow.
#ifdef CPU
typedef vreal Minimum;
#define TO_MINIMUM(x) (x)
#define FROM_MINIMUM(low) least(low)
#else
typedef stored Minimum;
#define TO_MINIMUM(x) least(x)
#define FROM_MINIMUM(low) (low)
#endif

static Minimum only_add(const vreal pnl, Sum *sum) {
    const vstored whole = CONVERT(STORE, pnl);
    add_to(sum, whole);
    return TO_MINIMUM(CONVERT(REAL, whole));
}

// Routes an instrument's P&L, and gives its worst.
static Minimum finish(const vreal pnl, const int4 route, global vstored *restrict slots,
                      global Sum *restrict partials, Sum *sum) {
    if (route.z > 1) return only_add(pnl, sum);
    vstored whole = CONVERT(STORE, pnl);
    if (route.x >= 0) whole += SLOT(route.x);
    if (route.y >= 0) SLOT(route.y) = whole;
    if (route.z) {
        add_to(sum, whole);
        if (route.w >= 0) {
            store_sum(partials, route.w, VECTOR_COUNT, OWN_VECTOR, *sum);
            *sum = ZERO_SUM;
        }
    }
    return TO_MINIMUM(CONVERT(REAL, whole));
}

#define OWN_MINIMUM(entry) batch_minima[(entry) * MINIMA_PITCH + get_local_id(0)]

// Reduces a batch of instruments' worst P&Ls across the work-group.
static void flush_minima(local Minimum *batch_minima, const int count, const bool is_padding,
                         global stored *restrict minima) {
    for (int entry = 0; is_padding && entry < count; entry++) OWN_MINIMUM(entry) = INFINITY;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int entry = get_local_id(0); entry < count; entry += GROUP) {
        local const Minimum *own = batch_minima + entry * MINIMA_PITCH;
        Minimum low[4] = {INFINITY, INFINITY, INFINITY, INFINITY};  // so that the comparisons overlap
#ifdef NVIDIA
#pragma unroll
#else  // PoCL would take twice as long over a large work-group's build
#pragma unroll 8
#endif
        for (int item = 0; item < GROUP; item++) low[item % 4] = FAST_MIN(low[item % 4], own[item]);
        minima[entry] = FROM_MINIMUM(FAST_MIN(FAST_MIN(low[0], low[1]), FAST_MIN(low[2], low[3])));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

#define FLUSH_MINIMA(first, count) \
    flush_minima(batch_minima, count, IS_PADDING, minima + get_group_id(1) * entry_count + (first))
#define FINISH(pnl, entry) finish(pnl, routes[entry], slots, partials, &sum)
