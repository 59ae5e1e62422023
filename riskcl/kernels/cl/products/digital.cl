// own numbers: pays at hit, pays the asset, and the distance to the strike if at hit, or else log(spot / strike)

static vreal leg_value(const Leg leg) {
    const Option option = option_of(leg);
    const bool pays_asset = number(leg, OWN_NUMBERS + 1) != 0;
    const real place = number(leg, OWN_NUMBERS + 2);

    if (number(leg, OWN_NUMBERS) != 0) {
        const Path path = path_of(option, -option.sign, distance_of(leg, -option.sign, place));
        vreal value = paid_at_hit(path, option.rate);
        if (pays_asset) value *= path.start > 0 ? (vreal)(option.strike) : option.spot;
        return option.units * value;
    }
    const vreal move = log_spot_shock(leg) + CARRY_SHOCK(leg);
    const vreal forward = option.sign * (place + move + option.rate - option.dividend);
    const vreal convexity = (pays_asset ? option.sign : -option.sign) * option.deviation / 2;
    const vreal chance = normal_cdf(forward / GREATER(option.deviation, LEAST_DEVIATION) + convexity);
    // A spot that a shock puts on the strike is not in the money, whichever way the logarithms round.
    const vreal certain = forward > (real)1e-14 ? (vreal)(1) : (vreal)(0);
    const vreal payment = pays_asset ? asset_today(option) : exp(-option.rate);
    return option.units * payment * (option.deviation > 0 ? chance : certain);
}
