// A bond future's gain, by the bond that is cheapest to deliver. Prices are over the bond's conversion factor.
// numbers: units, the count of bonds; each bond's count of payments and its gain at base; then each payment's
//          value at delivery
// reads:   the curve at delivery; then at each payment
static vreal leg_value(const Leg leg) {
    const int bonds = (int)number(leg, 1);
    const vreal delivery = curve_shock(leg, 0);
    vreal cheapest = 0;
    for (int bond = 0, read = 1; bond < bonds; bond++) {
        vreal change = 0;
        for (int left = (int)number(leg, 2 + 2 * bond); left > 0; left--, read++)
            change += number(leg, 1 + 2 * bonds + read) * mostly_small_expm1(delivery - curve_shock(leg, read));
        const vreal gain = number(leg, 3 + 2 * bond) + change;
        cheapest = bond == 0 ? gain : LESSER(gain, cheapest);
    }
    return number(leg, 0) * cheapest;
}
