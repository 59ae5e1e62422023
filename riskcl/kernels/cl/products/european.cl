// numbers: units, sign, the asset's present value, the strike's present value, deviation
// reads:   spot, dividend, rate, volatility
static vreal leg_value(const Leg leg) {
    const vreal asset = number(leg, 2) * (1 + scalar_shock(leg, 0)) * fast_exp(-curve_shock(leg, 1));
    const vreal strike = number(leg, 3) * fast_exp(-curve_shock(leg, 2));
    const vreal volatility = 1 + level_shock(leg, 3);
    if (number(leg, 4) > 0) warn_if_negative(leg, volatility - TINY);
    return number(leg, 0) * black(number(leg, 1), asset, strike, number(leg, 4) * volatility);
}
