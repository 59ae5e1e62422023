// American options. models/american.py explains the method, takes the same steps, and gives the tables.
//
// Arrays are indexed only inside unrolled loops, so that they stay in registers. A step is skipped only when
// no lane needs it, and lanes that do not need it discard its result.

#define EACH_NODE(k) _Pragma("unroll") for (int k = 0; k < NODES; k++)
// Unrolled, the points' tables become constants in a GPU's instructions. Elsewhere that only lengthens the build.
#if defined(CPU) || REAL_BITS == 64
#define EACH_POINT for
#else
#define EACH_POINT _Pragma("unroll") for
#endif
#define NEGLIGIBLE ((real)1e-18)

typedef struct {
    vreal spot, strike, rate, dividend, deviation, per_deviation, drift;
} Put;

typedef struct {
    vreal start;         // log(spot / strike) at expiry
    vreal depth[NODES];  // from there, towards the other boundary
} Boundary;

typedef struct {
    vreal cash, asset;
} Claims;

static vreal log_ratio(const vreal over, const vreal under) {
    return fast_log(GREATER(over, NEGLIGIBLE) * fast_reciprocal(GREATER(under, NEGLIGIBLE)));
}

// The same put with only root^2 of its time to run.
static Put shortened(Put put, const real root) {
    const real time = root * root;
    put.rate *= time, put.dividend *= time, put.drift *= time;
    put.deviation *= root, put.per_deviation *= 1 / root;
    return put;
}

// Cash and a unit of spot, paid after the time root^2 if the spot is then above (1) or below (-1) a level.
// The products are grouped so that most are the same for every root, or else constants.
static Claims claims(const Put put, const real side, const vreal moneyness, const real root) {
    const real decay = -LOG2_E * root * root;
    const vreal lower = moneyness * put.per_deviation * (side / root) + put.drift * put.per_deviation * (side * root);
    Claims value;
    value.cash = fast_exp2(put.rate * decay) * normal_cdf(lower);
    value.asset = fast_exp2(put.dividend * decay) * normal_cdf(lower + put.deviation * (side * root));
    return value;
}

static vreal depth_at(constant const real *basis, const Boundary boundary) {
    vreal square = 0;
    EACH_NODE(k) square += basis[k] * (boundary.depth[k] * boundary.depth[k]);
    return fast_sqrt(GREATER(square, 0));
}

// Moves each node to where holding is worth the same as exercising. `side` is 1 for the upper boundary.
static Boundary settle(const Put put, const real side, Boundary boundary, const vreal deepest) {
    const int sweeps = side > 0 ? UPPER_SWEEPS : LOWER_SWEEPS;
#pragma unroll 1
    for (int sweep = 0; sweep < sweeps; sweep++) {
        const Boundary last = boundary;
        const real step = side > 0 && sweep < sweeps - 1 ? RELAXATION : side;
#pragma unroll 1
        for (int node = 0; node < NODES; node++) {
            const vreal depth = boundary.depth[0], level = boundary.start - side * depth, spot = fast_exp(level);
            const Put left = shortened(put, NODE[node]);
            vreal interest = 0, dividends = 0;
            EACH_POINT(int point = 0; point < BOUNDARY_POINTS; point++) {
                const vreal later = depth_at(BOUNDARY_BASIS + (node * BOUNDARY_POINTS + point) * NODES, last);
                const Claims flow = claims(left, side, side * (later - depth), BOUNDARY_ROOT[point]);
                interest += BOUNDARY_WEIGHT[point] * flow.cash;
                dividends += BOUNDARY_WEIGHT[point] * flow.asset;
            }
            interest *= left.rate;
            dividends *= left.dividend * spot;
            vreal received = -interest, given = -dividends;
            if (side > 0) {
                const Claims final = claims(left, side, level, 1);
                received = final.cash + GREATER(interest, 0) - LESSER(dividends, 0);
                given = spot * final.asset + GREATER(dividends, 0) - LESSER(interest, 0);
            }
            const vreal moved = depth - step * log_ratio(received, given);
            // The nodes rotate through the first place.
            EACH_NODE(k) boundary.depth[k] = boundary.depth[min(k + 1, NODES - 1)];
            boundary.depth[NODES - 1] = LESSER(GREATER(moved, 0), deepest);
        }
    }
    return boundary;
}

// Starts from the boundary's form near expiry, bent so that it stays above the perpetual option's.
static Boundary upper_boundary(const Put put, const vreal start, const vreal room) {
    const vreal variance = put.deviation * put.deviation;
    const vreal discriminant = put.drift * put.drift + 2 * put.rate * variance, root = fast_sqrt(fabs(discriminant));
    const vreal over = put.drift < 0 ? root - put.drift : variance;
    const vreal under = put.drift < 0 ? 2 * put.rate : put.drift + (discriminant < 0 ? -root : root);
    const vreal perpetual = start + fast_log(1 + over * fast_reciprocal(GREATER(under, NEGLIGIBLE)));
    const vreal deepest = GREATER(LESSER(perpetual, room), (real)1e-7);

    Boundary guess;
    guess.start = start;
    EACH_NODE(k) {
        const vreal spread = put.deviation * NODE[k];
        const vreal carry =
            3 * NODE[k] * NODE[k] * (GREATER(put.rate - put.dividend, 0) + (real)1.5 * fabs(put.rate) * spread);
        const vreal tail = fast_log(1 + spread * fast_reciprocal(carry + NEGLIGIBLE));
        const vreal early = spread * (fast_sqrt(2 * fabs(tail)) + spread / 2) + start;
        const vreal depth = GREATER(early, (real)0.64 * spread), share = depth * fast_reciprocal(deepest);
        guess.depth[k] = depth * fast_reciprocal(fast_sqrt(fast_sqrt(1 + (share * share) * (share * share))));
    }
    return settle(put, 1, guess, deepest);
}

static Boundary lower_boundary(const Put put, const vreal start) {
    Boundary guess;
    guess.start = start;
    EACH_NODE(k) guess.depth[k] = LESSER((real)0.64 * NODE[k] * put.deviation, -start);
    return settle(put, -1, guess, -start);
}

// The interest less the dividends that exercise earns while the spot is below the upper boundary, or both.
static vreal gain_below(const Put put, const vreal moneyness, const Boundary upper, const Boundary *lower) {
    vreal interest = 0, dividends = 0;
#pragma unroll 2
    for (int point = 0; point < PREMIUM_POINTS; point++) {
        vreal level = upper.start - depth_at(PREMIUM_BASIS + point * NODES, upper);
        if (lower) {
            const vreal other = lower->start + depth_at(PREMIUM_BASIS + point * NODES, *lower);
            level = LESSER(level, other);
        }
        const Claims flow = claims(put, -1, moneyness - level, PREMIUM_ROOT[point]);
        interest += PREMIUM_WEIGHT[point] * flow.cash;
        dividends += PREMIUM_WEIGHT[point] * flow.asset;
    }
    return put.rate * put.strike * interest - put.dividend * put.spot * dividends;
}

static Put put_of(const Option option) {
    const bool call = option.sign > 0;
    Put put;
    put.spot = call ? (vreal)(option.strike) : option.spot;
    put.strike = call ? option.spot : (vreal)(option.strike);
    put.rate = call ? option.dividend : option.rate;
    put.dividend = call ? option.rate : option.dividend;
    put.deviation = GREATER(option.deviation, LEAST_DEVIATION);
    put.per_deviation = fast_reciprocal(put.deviation);
    put.drift = put.rate - put.dividend - put.deviation * put.deviation / 2;
    return put;
}

static vreal leg_value(const Leg leg) {
    const Option option = option_of(leg);
    const Put put = put_of(option);
    const vreal held = european(option);
    const vreal early = LESSER(put.dividend, 0) - put.rate;  // negative where early exercise can pay
    vreal value = held;
    if (least(early) < 0) {
        const vreal moneyness = log_ratio(put.spot, put.strike);
        const vreal break_even = clamp(log_ratio(fabs(put.rate), fabs(put.dividend)), -FAR, (real)0);
        const vreal start = put.dividend > put.rate ? break_even : 0, room = put.rate < 0 ? -break_even : FAR;
        const Boundary upper = upper_boundary(put, start, room);
        vreal premium = gain_below(put, moneyness, upper, 0);
        vreal inside = upper.start - upper.depth[NODES - 1] - moneyness;

        if (least(GREATER(early, put.rate)) < 0) {
            const Boundary lower = lower_boundary(put, break_even);
            const vreal above = moneyness - lower.start - lower.depth[NODES - 1];
            const vreal lost = gain_below(put, moneyness, upper, &lower);
            premium = put.rate < 0 ? premium - lost : premium;
            inside = put.rate < 0 ? LESSER(inside, above) : inside;
        }
        const vreal exercised = put.strike - put.spot, waiting = held + premium - exercised;
        const vreal kept = clamp(1 - inside * put.per_deviation * (1 / FADE), (real)0, (real)1);
        const vreal american = exercised + kept * GREATER(waiting, 0);
        value = early < 0 ? (american < held ? held : american) : held;
    }
    return option.units * value;
}
