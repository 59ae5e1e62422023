// What a formula's `leg_value` can call on a path: the functions of passes/leg.cl. To a formula, a later date
// is one more scenario, whose shocks take today's market to that date's.
#define PATHS

typedef struct {
    int numbers, reads;
    global const real *number_;
    int first_read_;
    Reads reads_;
} Leg;

static real number(const Leg leg, const int index) { return leg.number_[index]; }
static vreal curve_shock(const Leg leg, const int read) { return read_of(leg.reads_, leg.first_read_ + read); }
static vreal scalar_shock(const Leg leg, const int read) { return fast_expm1(curve_shock(leg, read)); }
static vreal level_shock(const Leg leg, const int read) { return curve_shock(leg, read); }
// Every volatility runs out on a path, so that is nothing to warn of.
static void warn_if_negative(const Leg leg, const vreal margin) {}
