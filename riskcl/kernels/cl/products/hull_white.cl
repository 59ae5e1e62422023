// What calls and puts add to a bond under Hull-White. models/hull_white.py describes the method.
//
// NODES    the size of the grid: one more than a multiple of four
// numbers: for each stage: steps, near, far, zooms, rounding, its count of payments, and of rights;
//          for each flow, in the order of the stages, payments first: role, present value, lowest, ratio
// reads:   for each flow, the discount curve

#define MIDDLE (NODES / 2)
#define THIRD ((real)1 / 3)
// Unrolled, a small grid lives in a GPU's registers. Elsewhere that only lengthens the build.
#if defined(CPU) || NODES > 65
#define EACH_NODE _Pragma("unroll 1") for
#else
#define EACH_NODE _Pragma("unroll") for
#endif
#define INLINE static inline __attribute__((always_inline))

INLINE void convolve(vreal *value, const real near, const real far) {
    const real own = 1 - 2 * (near + far);
    vreal two_before = value[1], before = value[0], here = value[0], after = value[1];  // the ends mirror
    EACH_NODE(int node = 0; node < NODES - 2; node++) {
        const vreal two_after = value[node + 2];
        value[node] = own * here + near * (before + after) + far * (two_before + two_after);
        two_before = before, before = here, here = after, after = two_after;
    }
    value[NODES - 2] = own * here + near * (before + after) + far * (two_before + after);
    value[NODES - 1] = own * after + near * (here + after) + far * (before + here);
}

INLINE void zoom(vreal *value, vreal *coarse) {
    EACH_NODE(int node = 0; node < NODES; node++) coarse[node] = value[node];
    EACH_NODE(int cell = 0; cell < MIDDLE; cell++) {
        const int at = NODES / 4 + cell;
        value[2 * cell] = coarse[at];
        value[2 * cell + 1] = (real)(150 / 256.0f) * (coarse[at] + coarse[at + 1]) -
                              (real)(25 / 256.0f) * (coarse[at - 1] + coarse[at + 2]) +
                              (real)(3 / 256.0f) * (coarse[at - 2] + coarse[at + 3]);
    }
    value[NODES - 1] = coarse[NODES / 4 + MIDDLE];
}

// Adds role x max(gain, 0), where the gain is role x (strike - held), and corrects for its kinks.
// `signed_strike` is role x strike at the first node.
INLINE void exercise(vreal *value, const vreal *held, const real role, vreal signed_strike, const real ratio,
                     const real rounding) {
    const vreal none = 0;
    vreal before = 0, low = 0, high = 0;
    EACH_NODE(int node = 0; node < NODES; node++) {
        const vreal after = signed_strike - role * held[node];
        signed_strike *= ratio;
        value[node] += role * GREATER(after, none);
        // The branch only saves work: a lane without a kink here adds exactly zero.
        if (node >= 3 && least(low * high) <= 0) {
            const vreal rise = high - low, early = (high - before) / 2, late = (after - low) / 2;
            const vreal direction = rise > 0 ? none + 1 : none - 1;
            const vreal per_rise = direction * fast_reciprocal(fabs(rise) + TINY), linear = -low * per_rise;
            const vreal bend = 2 * ((rise - early) * (1 - linear) + (late - rise) * linear);
            const vreal leaving = fast_reciprocal(GREATER(early * per_rise, none + THIRD)) - 1;
            const vreal arriving = fast_reciprocal(GREATER(late * per_rise, none + THIRD)) - 1;
            const vreal place = linear + linear * (1 - linear) * (leaving * (1 - linear) - arriving * linear);
            const vreal rest = 1 - place, product = place * rest, third = product * (THIRD / 2 - THIRD * place);
            const vreal slope = fabs(early * rest + late * place);
            const vreal mass = (slope * (THIRD / 2 - product) - direction * bend * third) / 2;
            const vreal outer = (mass * product - slope * third) / 2, upper = mass * place * place * (3 - 2 * place);
            const vreal first = -outer * rest, last = (-slope * third - outer) * place;
#define AT_KINK(share) ((low > 0) != (high > 0) ? role * rounding * (share) : none)
            value[node - 3] += AT_KINK(first);
            value[node - 2] += AT_KINK(mass - upper - last);
            value[node - 1] += AT_KINK(upper - first);
            value[node] += AT_KINK(last);
        }
        before = low, low = high, high = after;
    }
}

// Where a walk's inputs lie in a leg.
typedef struct {
    int stages, count, flows, read;  // the first number of its stages, their count, likewise its flows, and its first read
    real deviation;                  // the last
} Walk;

INLINE vreal rights_value(const Leg leg, const Walk walk, const real units) {
    vreal value[NODES], held[NODES], straight = 0;
    EACH_NODE(int node = 0; node < NODES; node++) value[node] = 0;
    const int flows = walk.flows, stop = walk.stages + 7 * walk.count;

    for (int stage = walk.stages, flow = 0; stage < stop; stage += 7) {
        const real near = number(leg, stage + 1), far = number(leg, stage + 2);
        _Pragma("unroll 1") for (int step = (int)number(leg, stage); step > 0; step--) convolve(value, near, far);
        if (number(leg, stage + 3) != 0) zoom(value, held);

        _Pragma("unroll 1") for (int left = (int)number(leg, stage + 5); left > 0; left--, flow++) {
            const int at = flows + 4 * flow;
            const vreal present = number(leg, at + 1) * fast_exp(-curve_shock(leg, walk.read + flow));
            const real ratio = number(leg, at + 3);
            vreal payment = present * number(leg, at + 2);
            straight += present;
            EACH_NODE(int node = 0; node < NODES; node++) {
                value[node] += payment;
                payment *= ratio;
            }
        }
        EACH_NODE(int node = 0; node < NODES; node++) held[node] = value[node];
        _Pragma("unroll 1") for (int left = (int)number(leg, stage + 6); left > 0; left--, flow++) {
            const int at = flows + 4 * flow;
            const real role = number(leg, at), lowest = role * number(leg, at + 1) * number(leg, at + 2);
            const vreal signed_strike = lowest * fast_exp(-curve_shock(leg, walk.read + flow));
            exercise(value, held, role, signed_strike, number(leg, at + 3), number(leg, stage + 4));
        }
    }

    const real per_cell = 1 / walk.deviation;
    vreal total = 0, weight = 0;
    EACH_NODE(int node = 0; node < NODES; node++) {
        const vreal density = normal_pdf((vreal)((node - MIDDLE) * per_cell));
        total += density * (value[node] - straight);
        weight += density;
    }
    return units * total / weight;
}
