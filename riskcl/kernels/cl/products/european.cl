// numbers: units, sign, the asset's present value, the strike's present value, deviation
// reads:   those of carry.cl
static vreal leg_value(const Leg leg) {
    const vreal asset = number(leg, 2) * spot_factor(leg) * fast_exp(-curve_shock(leg, 1));
    const vreal strike = number(leg, 3) * fast_exp(-curve_shock(leg, 2));
    const vreal volatility = volatility_factor(leg);
    if (number(leg, 4) > 0) warn_if_negative(leg, (vreal)(least(volatility) - TINY));
    return number(leg, 0) * black(number(leg, 1), asset, strike, number(leg, 4) * volatility);
}
