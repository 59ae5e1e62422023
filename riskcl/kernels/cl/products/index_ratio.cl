// One value of a price index over another, or what that ratio falls short of one.
//
// numbers: the present value of one unit; whether to pay the shortfall; then, for the numerator and for the
//          denominator, the published part and the two projected parts
// reads:   the discount curve; the inflation curve, for each projected part
static vreal index_value(const Leg leg, const int first, const int read) {
    return number(leg, first) + number(leg, first + 1) * fast_exp(curve_shock(leg, read)) +
           number(leg, first + 2) * fast_exp(curve_shock(leg, read + 1));
}

static vreal leg_value(const Leg leg) {
    vreal paid = index_value(leg, 2, 1) * fast_reciprocal(index_value(leg, 5, 3));
    if (number(leg, 1) != 0) paid = GREATER(1 - paid, (vreal)(0));
    return number(leg, 0) * fast_exp(-curve_shock(leg, 0)) * paid;
}
