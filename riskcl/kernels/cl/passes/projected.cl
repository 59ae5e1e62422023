// The change in projected payments, point by point.
// numbers: each payment's value
// reads:   for each payment, the discount curve, then the projection curve from the start to the end
static vreal leg_value(const Leg leg) {
    vreal change = 0, lost = 0;
    for (int i = 0; i < leg.numbers; i++) {
        const vreal growth = fast_expm1(curve_shock(leg, 2 * i + 1));
        const vreal term = number(leg, i) * fast_exp(-curve_shock(leg, 2 * i)) * growth - lost;
        const vreal total = change + term;
        lost = (total - change) - term;
        change = total;
    }
    return change;
}
