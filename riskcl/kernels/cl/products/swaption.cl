// numbers: those of rate_option.cl; units, deviation, the count of fixed periods; then a swap's
// reads:   volatility; then a swap's
// With EXPIRED there is no volatility, and the least gain that is exercised stands for the deviation. The swap
// then comes twice: as at the expiry, and as at the horizon.

typedef struct {
    vreal annuity, floating;
} Swap;

// numbers: each fixed period's annuity; then each floating period's value, and its weight on growth
// reads:   each fixed period's discount curve;
//          then each floating period's discount curve, and its projection curve at the start and the end
static Swap next_swap(const Leg leg, int *first_number, int *first_read) {
    const int fixed_stop = *first_read + (int)number(leg, OWN_NUMBERS + 2);
    int at = *first_number, read = *first_read;
    vreal annuity = TINY, floating = 0;
    for (; read < fixed_stop; read++, at++) annuity += number(leg, at) * fast_exp(-curve_shock(leg, read));
    const int periods = (int)number(leg, 4), stop = read + 3 * periods;
#ifdef DAILY
    Runs runs = runs_after(at + 2 * periods, stop, periods);
#endif
    for (; read < stop; read += 3, at += 2) {
        const vreal coupon = number(leg, at) + number(leg, at + 1) * RATE_CHANGE(leg, read + 1, runs);
        floating += coupon * fast_exp(-curve_shock(leg, read));
    }
#ifdef DAILY
    at = runs.share, read = runs.read;
#endif
    *first_number = at, *first_read = read;
    const Swap swap = {annuity, floating};
    return swap;
}

#ifdef EXPIRED
static vreal next_value(const Leg leg, int *at, int *read) {
    const Swap swap = next_swap(leg, at, read);
    return number(leg, 0) * (swap.floating - number(leg, 2) * swap.annuity);
}

static vreal leg_value(const Leg leg) {
    int at = OWN_NUMBERS + 3, read = 0;
    const vreal at_expiry = next_value(leg, &at, &read), at_horizon = next_value(leg, &at, &read);
    return at_expiry > number(leg, OWN_NUMBERS + 1) ? number(leg, OWN_NUMBERS) * at_horizon : (vreal)(0);
}
#else
static vreal leg_value(const Leg leg) {
    int at = OWN_NUMBERS + 3, read = 1;
    const Swap swap = next_swap(leg, &at, &read);
    const vreal forward = swap.floating * fast_reciprocal(swap.annuity);
    vreal margin = 1;
    const vreal payoff = rate_option(leg, forward, number(leg, OWN_NUMBERS + 1), level_shock(leg, 0), &margin);
    warn_if_negative(leg, margin);
    return number(leg, OWN_NUMBERS) * swap.annuity * payoff;
}
#endif
