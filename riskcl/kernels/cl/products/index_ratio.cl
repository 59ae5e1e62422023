// One value of a price index over another, or what that ratio falls short of one.
//
// numbers: the present value of one unit; whether to pay the shortfall; then, for the numerator and for the
//          denominator, the published part and the two projected parts
// reads:   the discount curve; the inflation curve, for each projected part; and perhaps each part's lead too
static vreal growth(const Leg leg, const int read) {
    return fast_exp(leg.reads > 5 ? curve_shock(leg, read) + curve_shock(leg, read + 4) : curve_shock(leg, read));
}

static vreal index_value(const Leg leg, const int first, const int read) {
    return number(leg, first) + number(leg, first + 1) * growth(leg, read) +
           number(leg, first + 2) * growth(leg, read + 1);
}

static vreal leg_value(const Leg leg) {
    vreal paid = index_value(leg, 2, 1) * fast_reciprocal(index_value(leg, 5, 3));
    if (number(leg, 1) != 0) paid = GREATER(1 - paid, (vreal)(0));
    return number(leg, 0) * fast_exp(-curve_shock(leg, 0)) * paid;
}
