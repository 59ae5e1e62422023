// numbers: those of rate_option.cl; then for each caplet: annuity, forward, its weight on growth, deviation
// reads:   for each caplet: the discount curve, the projection curve at the start and the end, volatility
static vreal leg_value(const Leg leg) {
    vreal value = 0, lost = 0, margin = 1;
    const int caplets = (int)number(leg, 4);
#ifdef DAILY
    Runs runs = runs_after(OWN_NUMBERS + 4 * caplets, 4 * caplets, caplets);
#endif
    for (int read = 0; read < 4 * caplets; read += 4) {
        const int at = OWN_NUMBERS + read;
        const vreal forward = number(leg, at + 1) + number(leg, at + 2) * RATE_CHANGE(leg, read + 1, runs);
        const vreal payoff = rate_option(leg, forward, number(leg, at + 3), level_shock(leg, read + 3), &margin);
        const vreal term = number(leg, at) * fast_exp(-curve_shock(leg, read)) * payoff - lost;
        const vreal total = value + term;
        lost = (total - value) - term;
        value = total;
    }
    warn_if_negative(leg, margin);
    return value;
}
