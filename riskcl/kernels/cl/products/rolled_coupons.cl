// The change in overnight coupons whose days are fixed on the way to a horizon. It is zero in the base case.
// numbers: the count of periods; each one's value for a change of one, and its count of runs; each run's power
// reads:   each period's discount curve; then each run's growth
static vreal leg_value(const Leg leg) {
    const int periods = (int)number(leg, 0);
    vreal change = 0;
    for (int period = 0, read = periods; period < periods; period++) {
        vreal growth = 0;
        for (int left = (int)number(leg, 2 + 2 * period); left > 0; left--, read++)
            growth += number(leg, 1 + periods + read) * curve_shock(leg, read);
        change += number(leg, 1 + 2 * period) * fast_exp(-curve_shock(leg, period)) * mostly_small_expm1(growth);
    }
    return change;
}
