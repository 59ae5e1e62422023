// Whether any factor of a proxy is outside the range of its fit.
//
// numbers: its worth where one is, which is zero except while scenarios are counted;
//          then (lowest shock, highest shock) for each read
// reads:   each factor that has a range
static vreal leg_value(const Leg leg) {
    vreal margin = 1;
    for (int read = 0; read < leg.reads; read++) {
        const vreal shock = level_shock(leg, read);
        const vreal above = shock - number(leg, 1 + 2 * read), below = number(leg, 2 + 2 * read) - shock;
        // A shock that lands on an end may miss it by the rounding of a float32 scenario file.
        const vreal own = LESSER(above, below) + (real)2e-7 * fabs(shock);
        margin = LESSER(margin, own);
    }
    warn_if_negative(leg, margin);
    return number(leg, 0) * (1 - step((vreal)0, margin));
}
