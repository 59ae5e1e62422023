// An option's terms and market in a scenario, as `Lognormal.add_legs` lays them out.
//
// numbers: units, sign, spot, strike, rate x time, dividend x time, deviation, and then the kind's own
// reads:   those of carry.cl

#define OWN_NUMBERS 7

typedef struct {
    real units, sign, strike;
    vreal spot, rate, dividend, deviation;
} Option;

static Option option_of(const Leg leg) {
    const vreal volatility = volatility_factor(leg);
    if (number(leg, 6) > 0) warn_if_negative(leg, volatility - TINY);
    Option option;
    option.units = number(leg, 0);
    option.sign = number(leg, 1);
    option.spot = number(leg, 2) * spot_factor(leg);
    option.strike = number(leg, 3);
    option.rate = number(leg, 4) + curve_shock(leg, 2);
    option.dividend = number(leg, 5) + curve_shock(leg, 1);
    option.deviation = number(leg, 6) * GREATER(volatility, 0);
    return option;
}

static vreal asset_today(const Option option) { return option.spot * fast_exp(-option.dividend); }

static vreal european(const Option option) {
    return black(option.sign, asset_today(option), option.strike * fast_exp(-option.rate), option.deviation);
}
