// How an option's spot and volatility move. With FORWARD, the shocked forwards have come true by a horizon:
// numbers: the last two are the log of the spot's base growth, and the variance that has passed over what is left
// reads:   spot, dividend, rate, volatility; with FORWARD, the spot's growth and the volatility up to the horizon
#ifdef FORWARD
#define BASE_CARRY(leg) number(leg, leg.numbers - 2)
#define CARRY_SHOCK(leg) curve_shock(leg, 4)

static vreal spot_factor(const Leg leg) { return (1 + scalar_shock(leg, 0)) * fast_exp(CARRY_SHOCK(leg)); }

static vreal volatility_factor(const Leg leg) {
    const vreal late = level_shock(leg, 3), early = level_shock(leg, 5), whole = FAST_MAX(1 + late, (vreal)(0));
    const vreal left = whole * whole + number(leg, leg.numbers - 1) * (late - early) * (2 + late + early);
    return left > 0 ? fast_sqrt(FAST_MAX(left, TINY)) : (vreal)(0);
}
#else
#define BASE_CARRY(leg) 0
#define CARRY_SHOCK(leg) 0

static vreal spot_factor(const Leg leg) { return 1 + scalar_shock(leg, 0); }

static vreal volatility_factor(const Leg leg) { return 1 + level_shock(leg, 3); }
#endif
