// Means and exact quantiles over paths, a block at a time. A work-group of LANES items takes one series.
//
// A series keeps every value above its floor. When its room runs short, the floor rises to the lowest value
// that any quantile could still need. The order of what is kept changes no result.

enum { EXPOSURE, VALUE, NEGATED };
#define CHUNK (LANES * WIDTH)
#define LANE ((int)get_local_id(0))
#define SHARED_ARGUMENTS local real *partial, local int *counter
#define SHARED partial, counter

#if LANES == 1
#define SYNC
#define NEXT_PLACE (*counter)++
#else
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define NEXT_PLACE atomic_inc(counter)
#endif

#if REAL_BITS == 64
typedef ulong Key;
#define AS_REAL as_double
#else
typedef uint Key;
#define AS_REAL as_float
#endif
#define SIGN ((Key)1 << (REAL_BITS - 1))

// Over the whole work-group, in a fixed order.
static real total_of(const vreal x, SHARED_ARGUMENTS) {
    const Lanes each = {x};
    real sum = 0;
    for (int i = 0; i < WIDTH; i++) sum += each.lane[i];
#if LANES > 1
    partial[LANE] = sum;
    for (int span = LANES / 2; span > 0; span /= 2) {
        SYNC;
        if (LANE < span) partial[LANE] += partial[LANE + span];
    }
    SYNC;
    sum = partial[0];
    SYNC;
#endif
    return sum;
}

// Keys are in the order of their numbers.
static real of_key(const Key key) { return AS_REAL(key & SIGN ? key ^ SIGN : ~key); }

// The rank-th largest of `count` values, found a bit at a time.
static real ranked(global real *kept, const int count, const int rank, SHARED_ARGUMENTS) {
    const int vectors = (count + WIDTH - 1) / WIDTH;
    for (int at = count + LANE; at < vectors * WIDTH; at += LANES) kept[at] = -INFINITY;
    SYNC;
    Key found = 0;
    for (Key bit = SIGN; bit; bit >>= 1) {
        const real trial = of_key(found | bit);
        vreal above = 0;
        for (int at = LANE; at < vectors; at += LANES) above += ((global vreal *)kept)[at] >= trial ? (vreal)(1) : 0;
        if (total_of(above, SHARED) >= rank) found |= bit;
    }
    return of_key(found);
}

static void keep_above(const vreal x, const real floor_, global real *kept, SHARED_ARGUMENTS) {
    const Lanes each = {x};
#if LANES == 1
    if (least(-x) >= -floor_) return;
    int count = *counter;
    for (int i = 0; i < WIDTH; i++) kept[count] = each.lane[i], count += each.lane[i] > floor_;
    *counter = count;
#else
    for (int i = 0; i < WIDTH; i++)
        if (each.lane[i] > floor_) kept[NEXT_PLACE] = each.lane[i];
#endif
}

static real raised_floor(global real *kept, const int count, const int rank, SHARED_ARGUMENTS) {
    const real floor_ = ranked(kept, count, rank, SHARED);
    if (LANE == 0) *counter = 0;
    for (int first = 0; first * WIDTH < count; first += LANES) {
        const vreal x = (first + LANE) * WIDTH < count ? ((global vreal *)kept)[first + LANE] : (vreal)(-INFINITY);
        SYNC;
        keep_above(x, floor_, kept, SHARED);
    }
    SYNC;
    return floor_;
}

#define CELL(cell) cells[(size_t)(cell) * pitch + at]

// The series itself, that times the deflator, and the other party's exposure times the deflator.
static void figures_at(global const vreal *cells, const int pitch, const int at, const int4 own,
                       global const int *members, vreal figure[3]) {
    vreal ours = 0, theirs = 0;
    for (int member = own.x; member < own.x + own.y; member++) {
        const vreal net = CELL(members[member]);
        if (own.w == EXPOSURE) ours += net < 0 ? (vreal)(0) : net, theirs += net < 0 ? -net : (vreal)(0);
        else ours += own.w == VALUE ? net : -net;
    }
    const vreal deflator = own.z < 0 ? (vreal)(1) : CELL(own.z);
    figure[0] = ours, figure[1] = ours * deflator, figure[2] = theirs * deflator;
}

// Work-items share these, so they are not `restrict`, which would let a compiler move a read past a barrier.
#define KEPT_ARGUMENTS const int room, global real *all_kept, global int *counts, global real *floors

// series[i]: its first member (x), its count of members (y), its deflator's cell (z) or -1, and its kind (w).
// The first `ranked_count` have quantiles. `moments` gets each figure's value on the block's first path, and
// the sums of its differences from that and of their squares. So a figure that never varies has no error.
kernel void add_block(global const vreal *restrict cells, const int pitch, const int paths,
                      global const int4 *restrict series, global const int *restrict members,
                      global real *restrict moments, const int ranked_count, const int rank, KEPT_ARGUMENTS) {
    local real partial[LANES];
    local int counter[1];
    const int item = get_global_id(1);
    const int4 own = series[item];
    const bool is_ranked = item < ranked_count;
    global real *kept = all_kept + (size_t)(is_ranked ? item : 0) * room;
    real floor_ = is_ranked ? floors[item] : INFINITY, first[3];
    if (LANE == 0) *counter = is_ranked ? counts[item] : 0;

    vreal figure[3], sum[3], squares[3];
    Lanes place;
    for (int i = 0; i < WIDTH; i++) place.lane[i] = LANE * WIDTH + i;
    figures_at(cells, pitch, 0, own, members, figure);
    for (int k = 0; k < 3; k++) first[k] = ((Lanes){figure[k]}).lane[0], sum[k] = squares[k] = 0;

    for (int done = 0; done < paths; done += CHUNK) {
        SYNC;
        const int count = *counter;
        SYNC;
        if (count + CHUNK > room) floor_ = raised_floor(kept, count, rank, SHARED);
        figures_at(cells, pitch, done / WIDTH + LANE, own, members, figure);
#pragma unroll
        for (int k = 0; k < 3; k++) {
            const vreal difference = place.all < (real)(paths - done) ? figure[k] - first[k] : (vreal)(0);
            sum[k] += difference, squares[k] += difference * difference;
        }
        if (is_ranked) keep_above(place.all < (real)(paths - done) ? figure[0] : (vreal)(-INFINITY), floor_, kept, SHARED);
    }
    SYNC;
    for (int k = 0; k < 3; k++) {
        const real whole = total_of(sum[k], SHARED), square = total_of(squares[k], SHARED);
        global real *out = moments + (size_t)(3 * item + k) * 3;
        if (LANE == 0) out[0] = first[k], out[1] = whole, out[2] = square;
    }
    if (LANE == 0 && is_ranked) counts[item] = *counter, floors[item] = floor_;
}

kernel void rank_series(const int rank_count, global const int *restrict ranks, global real *restrict quantiles,
                        KEPT_ARGUMENTS) {
    local real partial[LANES];
    local int counter[1];
    const int item = get_global_id(1), count = counts[item];
    for (int i = 0; i < rank_count; i++) {
        const real found = ranked(all_kept + (size_t)item * room, count < ranks[i] ? 0 : count, ranks[i], SHARED);
        if (LANE == 0) quantiles[(size_t)item * rank_count + i] = count < ranks[i] ? floors[item] : found;
    }
}
