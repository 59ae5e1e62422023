// The change in overnight coupons. Their base amounts are payments, so this is zero in the base case.
// numbers: the count of periods; each one's value for a change of one; then those of daily_moves.cl
// reads:   each period's discount curve; then those of daily_moves.cl
static vreal leg_value(const Leg leg) {
    const int periods = (int)number(leg, 0);
    Runs runs = runs_after(1 + periods, periods, periods);
    vreal change = 0;
    for (int i = 0; i < periods; i++)
        change += number(leg, 1 + i) * fast_exp(-curve_shock(leg, i)) * next_change(leg, &runs, (vreal)(0));
    return change;
}
