// What caps and swaptions share. Their first numbers are: sign, whether lognormal, strike, shift,
// and the count of floating periods.
#define OWN_NUMBERS 5

// The relative change in a projection curve's growth, from the read `start` to the next read.
static vreal growth_change(const Leg leg, const int start) {
    return mostly_small_expm1(curve_shock(leg, start + 1) - curve_shock(leg, start));
}

// With DAILY, a period may have runs of days in place of that growth: see daily_moves.cl.
#ifdef DAILY
#define RATE_CHANGE(leg, start, runs) next_change(leg, &runs, growth_change(leg, start))
#else
#define RATE_CHANGE(leg, start, runs) growth_change(leg, start)
#endif

// The expected payoff of an option on a rate. `least_margin` is lowered below zero where that is intrinsic.
static vreal rate_option(const Leg leg, const vreal forward, const real deviation, const vreal volatility_shock,
                         vreal *least_margin) {
    const real sign = number(leg, 0), strike = number(leg, 2), shift = number(leg, 3);
    const vreal shocked = deviation * (1 + volatility_shock);
    if (deviation > 0) *least_margin = FAST_MIN(*least_margin, shocked - TINY);
    if (number(leg, 1) != 0) {
        const vreal shifted = forward + shift, positive = FAST_MAX(shifted, (vreal)(0));
        *least_margin = FAST_MIN(*least_margin, shifted);
        // Below minus its shift a forward is outside the model, and a put goes on gaining one for one.
        return black(sign, positive, (vreal)(strike + shift), shocked) + (sign < 0 ? positive - shifted : (vreal)(0));
    }
    const vreal gain = sign * (forward - strike), width = FAST_MAX(shocked, TINY);
    const vreal reach = gain * fast_reciprocal(width);
    return gain * normal_cdf(reach) + width * normal_pdf(reach);
}
