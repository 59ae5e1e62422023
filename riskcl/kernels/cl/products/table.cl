// numbers: (shock, value) for each point, by ascending shock
// reads:   the factor
static vreal leg_value(const Leg leg) {
    const vreal shock = level_shock(leg, 0);
    const int last = leg.numbers / 2 - 1;
    // A shock that lands on an end point may miss it by the rounding of a float32 scenario file.
    const vreal slack = (real)2e-7 * fabs(shock);
    warn_if_negative(leg, slack + LESSER(shock - number(leg, 0), number(leg, 2 * last) - shock));

    Lanes each = {shock};
    for (int i = 0; i < WIDTH; i++) {
        const real x = each.lane[i];
        int low = 0;
        for (int span = last; span > 1; span -= span / 2)
            if (number(leg, 2 * (low + span / 2)) <= x) low += span / 2;
        const real x0 = number(leg, 2 * low), y0 = number(leg, 2 * low + 1);
        each.lane[i] = y0 + (x - x0) / (number(leg, 2 * low + 2) - x0) * (number(leg, 2 * low + 3) - y0);
    }
    return each.all;
}
