// What a formula's `vreal leg_value(const Leg leg)` can call. Users' own leg kinds rely on these names.

typedef struct {
    int numbers, reads;  // how many the leg has
    global const real *number_;
    global const int4 *read_rows_;
    global const real4 *read_weights_;
    global const vreal *rows_;
    global uchar *flag_;
} Leg;

static real number(const Leg leg, const int index) { return leg.number_[index]; }

// The shock to a curve's rate, times the time at which it is read: discount factors move by exp(-this).
static vreal curve_shock(const Leg leg, const int read) {
    vreal shock = 0;
#pragma unroll
    for (int i = 0; i < RECORDS; i++) {
        // By halves, since loads are what a read costs, and most reads have two terms.
        global const int2 *row = (global const int2 *)leg.read_rows_ + 2 * (read * RECORDS + i);
        global const real2 *weight = (global const real2 *)leg.read_weights_ + 2 * (read * RECORDS + i);
        shock = shock + weight[0].x * ROW(leg.rows_, row[0].x) + weight[0].y * ROW(leg.rows_, row[0].y);
        if (HAS_LONG_READS && row[1].x >= 0)
            shock = shock + weight[1].x * ROW(leg.rows_, row[1].x) + weight[1].y * ROW(leg.rows_, row[1].y);
    }
    return shock;
}

// The relative change in a spot price or an FX rate.
static vreal scalar_shock(const Leg leg, const int read) {
    return ROW(leg.rows_, leg.read_rows_[read * RECORDS].x);
}

// A factor's own shock, interpolated in time and in strike. It reads scalars too.
// weight.z is one, unless it makes an absolute shock to a volatility relative.
static vreal level_shock(const Leg leg, const int read) {
    const int4 row = leg.read_rows_[read * RECORDS];
    const real4 weight = leg.read_weights_[read * RECORDS];
    const vreal early = ROW(leg.rows_, row.x);
    vreal shock = early + weight.x * (ROW(leg.rows_, row.y) - early);
    if (weight.y != 0) {
        const vreal above = ROW(leg.rows_, row.z), high = above + weight.x * (ROW(leg.rows_, row.w) - above);
        shock += weight.y * (high - shock);
    }
    return shock * weight.z;
}

// Counts the instrument under its kind's warning if `margin` is negative in any scenario.
static void warn_if_negative(const Leg leg, const vreal margin) {
    if (least(margin) < 0) {
        RARELY *leg.flag_ = 1;
    }
}
