// own numbers: side (1: down, -1: up), distance to the barrier, the strike's distance from it, knocks in, rebate

// The chance of ending above `floor_` without touching zero. All are in deviations.
static vreal survival(const vreal start, const vreal drift, const vreal floor_) {
    const vreal direct = start - floor_ + drift, mirrored = drift - start - floor_;
    const vreal gaussian = exp(-direct * direct / 2), near = gaussian * scaled_tail(fabs(direct));
    const vreal far = gaussian * exp(-2 * start * floor_) * scaled_tail(fabs(mirrored));
    const vreal chance = (direct < 0 ? near : 1 - near) - (mirrored < 0 ? far : exp(-2 * start * fabs(drift)) - far);
    return start > 0 ? chance : 0;
}

static vreal leg_value(const Leg leg) {
    const Option option = option_of(leg);
    const real side = number(leg, OWN_NUMBERS), rebate = number(leg, OWN_NUMBERS + 4);
    const Path path = path_of(option, side, distance_of(leg, side, number(leg, OWN_NUMBERS + 1)));
    const vreal floor_ = number(leg, OWN_NUMBERS + 2) / path.deviation, discount = exp(-option.rate);
    const vreal asset_drift = path.drift + side * path.deviation;
    const bool knocks_in = number(leg, OWN_NUMBERS + 3) != 0;

    vreal untouched = 0;
    if (option.sign != side || (knocks_in && rebate != 0)) untouched = survival(path.start, path.drift, 0);
    vreal by_cash = survival(path.start, path.drift, floor_), by_asset = survival(path.start, asset_drift, floor_);
    if (option.sign != side) {  // in the money between the barrier and the strike
        by_cash = untouched - by_cash;
        by_asset = survival(path.start, asset_drift, 0) - by_asset;
    }
    vreal value = option.sign * (asset_today(option) * by_asset - option.strike * discount * by_cash);
    if (knocks_in) value = european(option) - value + rebate * discount * untouched;
    else if (rebate != 0) value += rebate * paid_at_hit(path, option.rate);
    return option.units * value;
}
