// A polynomial in the shocks. Terms that differ in one factor only form a group, whose value is
// (the sum of coefficient x that factor) x the factors that they share.
//
// numbers: the constant; (a, b) for each read, where a + b x its shock is the shock since the fit;
//          then for each group its count of terms, its count of shared factors,
//          (coefficient, read) for each term, and the read of each shared factor
// reads:   each distinct factor

#define KEPT_SHOCKS 64  // interpolated once; any more are interpolated at each use
#define SHOCK(read) ((read) < KEPT_SHOCKS ? kept[read] : since_fit(leg, read))

static vreal since_fit(const Leg leg, const int read) {
    return number(leg, 1 + 2 * read) + number(leg, 2 + 2 * read) * level_shock(leg, read);
}

static vreal leg_value(const Leg leg) {
    vreal kept[KEPT_SHOCKS];
    for (int read = 0; read < min(leg.reads, KEPT_SHOCKS); read++) kept[read] = since_fit(leg, read);

    vreal total = 0;
    for (int at = 1 + 2 * leg.reads; at < leg.numbers;) {
        const int terms_end = at + 2 + 2 * (int)number(leg, at), end = terms_end + (int)number(leg, at + 1);
        vreal group = 0;
#pragma unroll 1  // groups are short, so unrolling only adds tests
        for (at += 2; at < terms_end; at += 2) {
            const int read = (int)number(leg, at + 1);
            group += number(leg, at) * SHOCK(read);
        }
#pragma unroll 1
        for (; at < end; at++) {
            const int read = (int)number(leg, at);
            group *= SHOCK(read);
        }
        total += group;
    }
    return total + number(leg, 0);
}
