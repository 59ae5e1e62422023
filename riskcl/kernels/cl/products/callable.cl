// numbers: units, the count of stages, the last deviation; then those of hull_white.cl
static vreal leg_value(const Leg leg) {
    const int count = (int)number(leg, 1);
    const Walk walk = {3, count, 3 + 7 * count, 0, number(leg, 2)};
    return rights_value(leg, walk, number(leg, 0));
}
