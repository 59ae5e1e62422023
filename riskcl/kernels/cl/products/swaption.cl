// numbers: those of rate_option.cl; units, deviation, the count of fixed periods;
//          each fixed period's annuity; then each floating period's value, and its weight on growth
// reads:   volatility; each fixed period's discount curve;
//          then each floating period's discount curve, and its projection curve at the start and the end
static vreal leg_value(const Leg leg) {
    const int fixed = (int)number(leg, OWN_NUMBERS + 2);
    int at = OWN_NUMBERS + 3, read = 1;
    vreal annuity = TINY, floating = 0, margin = 1;
    for (; read <= fixed; read++, at++) annuity += number(leg, at) * fast_exp(-curve_shock(leg, read));
    const int periods = (int)number(leg, 4), stop = read + 3 * periods;
#ifdef DAILY
    Runs runs = runs_after(at + 2 * periods, stop, periods);
#endif
    for (; read < stop; read += 3, at += 2) {
        const vreal coupon = number(leg, at) + number(leg, at + 1) * RATE_CHANGE(leg, read + 1, runs);
        floating += coupon * fast_exp(-curve_shock(leg, read));
    }
    const vreal forward = floating * fast_reciprocal(annuity);
    const vreal payoff = rate_option(leg, forward, number(leg, OWN_NUMBERS + 1), level_shock(leg, 0), &margin);
    warn_if_negative(leg, margin);
    return number(leg, OWN_NUMBERS) * annuity * payoff;
}
