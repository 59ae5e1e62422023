// What calls and puts add to a bond under Hull-White. models/hull_white.py describes the method.
//
// NODES    the size of the grid: one more than a multiple of 32
// numbers: for each stage: steps, near, far, zooms, rounding, its count of payments, and of rights;
//          for each flow, in the order of the stages, payments first: role, present value, lowest, ratio
// reads:   for each flow, the discount curve

#define MIDDLE (NODES / 2)
#define WORDS (NODES / 32)
#define RING 8
#define THIRD ((real)1 / 3)
#define MOST_GROWTH ((real)0x1p32f)  // a power of two, so that undoing it is exact
#define UNROLLED _Pragma("unroll") for
// Unrolled, a small grid lives in a GPU's registers. Elsewhere that only lengthens the build.
#if defined(CPU) || NODES > 65
#define EACH_NODE _Pragma("unroll 1") for
#else
#define EACH_NODE UNROLLED
#endif
#define INLINE static inline __attribute__((always_inline))

// The weights are relative to a node's own, which saves a product. So the values grow, as `rights_value` notes.
INLINE void convolve(vreal *value, const real near, const real far) {
    vreal two_before = value[1], before = value[0], here = value[0], after = value[1];  // the ends mirror
    EACH_NODE(int node = 0; node < NODES - 2; node++) {
        const vreal two_after = value[node + 2];
        value[node] = here + near * (before + after) + far * (two_before + two_after);
        two_before = before, before = here, here = after, after = two_after;
    }
    value[NODES - 2] = here + near * (before + after) + far * (two_before + after);
    value[NODES - 1] = after + near * (here + after) + far * (before + here);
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

// From the gains at the four nodes around a kink, to what a sum over the grid misses at each of them.
INLINE void correct_kink(vreal *around, const real share) {
    const vreal none = 0, before = around[0], low = around[1], high = around[2], after = around[3];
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
    around[0] = share * first, around[1] = share * (mass - upper - last);
    around[2] = share * (upper - first), around[3] = share * last;
}

// Moves each of a ring's values back by some places, which differ between scenarios.
INLINE void turn(vreal *ring, const vint places) {
    UNROLLED(int bit = 1; bit < RING; bit *= 2) {
        vreal old[RING];
        UNROLLED(int i = 0; i < RING; i++) old[i] = ring[i];
        UNROLLED(int i = 0; i < RING; i++) ring[i] = CONVERT(REAL, places & bit) != 0 ? old[(i + bit) % RING] : old[i];
    }
}

// Corrects each scenario's kink between the nodes `first` + 1 and `first` + 2. Past the grid, it adds exactly zero.
//
// Registers have no index, and a branch for each node would run in turn for each scenario of a warp. So weights of
// zero or one pick the two runs of four nodes that hold the kink's, and lay them on a ring.
INLINE void round_kink(vreal *value, const vreal *loss, const vint first, const real share) {
    const vreal middle = CONVERT(REAL, first & ~3) + 2;
#define PICKED(node) (fabs(middle - (node)) < 4 ? (vreal)(1) : (vreal)(0))
    vreal ring[RING];
    UNROLLED(int i = 0; i < RING; i++) ring[i] = 0;
    EACH_NODE(int lap = 0; lap < NODES - 1; lap += RING) {
        UNROLLED(int i = 0; i < RING; i++) ring[i] -= PICKED(lap + (i & 4)) * loss[lap + i];
    }
    ring[0] -= PICKED(NODES - 1) * loss[NODES - 1];
    turn(ring, first);
    correct_kink(ring, share);
    UNROLLED(int i = 4; i < RING; i++) ring[i] = 0;
    turn(ring, -first);
    EACH_NODE(int lap = 0; lap < NODES - 1; lap += RING) {
        UNROLLED(int i = 0; i < RING; i++) value[lap + i] += PICKED(lap + (i & 4)) * ring[i];
    }
    value[NODES - 1] += PICKED(NODES - 1) * ring[0];
}

// Adds role x the gain from exercise where that is positive, and corrects for its kinks. The gain's negative becomes
// `loss`, which is its old self times `kept`, plus a geometric sequence from `term`.
INLINE void exercise(vreal *value, vreal *loss, const real role, const real kept, vreal term, const real ratio,
                     const real rounding) {
    vuint kinks[WORDS];  // a bit for each node but the last, from the highest bit down
    EACH_NODE(int word = 0; word < WORDS; word++) {
        vuint signs = 0;
        EACH_NODE(int bit = 0; bit < 32; bit++) {
            const int node = 32 * word + bit;
            loss[node] = kept * loss[node] + term;
            term *= ratio;
            value[node] -= role * LESSER(loss[node], (vreal)(0));
            signs = signs << 1 | AS(uint, CONVERT(float, loss[node])) >> 31;
        }
        kinks[word] = signs;
    }
    loss[NODES - 1] = kept * loss[NODES - 1] + term;
    value[NODES - 1] -= role * LESSER(loss[NODES - 1], (vreal)(0));

    // A node's bit now says that the next one's sign differs. The cells at the grid's ends are left out.
    UNROLLED(int word = 0; word < WORDS; word++)
        kinks[word] ^= kinks[word] << 1 | (word + 1 < WORDS ? kinks[(word + 1) % WORDS] >> 31 : kinks[word] & 1);
    kinks[0] &= ~0u >> 1;
    while (true) {
        vint node = 2 * NODES;
        UNROLLED(int word = WORDS - 1; word >= 0; word--)
            node = kinks[word] != 0 ? 32 * word + AS(int, clz(kinks[word])) : node;
        if (!ANY(node < NODES)) break;
        UNROLLED(int word = 0; word < WORDS; word++)
            kinks[word] ^= node >> 5 == word ? (vuint)(1u << 31) >> AS(uint, node & 31) : (vuint)(0);
        round_kink(value, loss, node - 1, role * rounding);
    }
}

// Where a walk's inputs lie in a leg.
typedef struct {
    int stages, count, flows, read;  // the first number of its stages, their count, likewise its flows, and its first read
    real deviation;                  // the last
} Walk;

INLINE vreal rights_value(const Leg leg, const Walk walk, const real units) {
    vreal value[NODES], loss[NODES], straight = 0;
    real growth = 1;  // by which the grid's values are too large
    EACH_NODE(int node = 0; node < NODES; node++) value[node] = 0;
    const int flows = walk.flows, stop = walk.stages + 7 * walk.count;

    for (int stage = walk.stages, flow = 0; stage < stop; stage += 7) {
        const real per_own = 1 / (1 - 2 * (number(leg, stage + 1) + number(leg, stage + 2)));
        const real near = number(leg, stage + 1) * per_own, far = number(leg, stage + 2) * per_own;
        _Pragma("unroll 1") for (int step = (int)number(leg, stage); step > 0; step--) {
            convolve(value, near, far);
            growth = fma(2 * (near + far), growth, growth);
            if (growth > MOST_GROWTH) {
                EACH_NODE(int node = 0; node < NODES; node++) value[node] *= 1 / MOST_GROWTH;
                growth *= 1 / MOST_GROWTH;
            }
        }
        if (number(leg, stage + 3) != 0) zoom(value, loss);

        _Pragma("unroll 1") for (int left = (int)number(leg, stage + 5); left > 0; left--, flow++) {
            const int at = flows + 4 * flow;
            const vreal present = number(leg, at + 1) * fast_exp(-curve_shock(leg, walk.read + flow));
            const real ratio = number(leg, at + 3);
            vreal payment = present * (growth * number(leg, at + 2));
            straight += present;
            EACH_NODE(int node = 0; node < NODES; node++) {
                value[node] += payment;
                payment *= ratio;
            }
        }
        // A right's loss is role x (held - strike). A second right's follows from the first's, whose ratio it shares.
        EACH_NODE(int node = 0; node < NODES; node++) loss[node] = value[node];
        real last_role = 1;
        vreal last_strike = 0;
        _Pragma("unroll 1") for (int left = (int)number(leg, stage + 6); left > 0; left--, flow++) {
            const int at = flows + 4 * flow;
            const real role = number(leg, at), lowest = growth * number(leg, at + 1) * number(leg, at + 2);
            const vreal strike = lowest * fast_exp(-curve_shock(leg, walk.read + flow));
            exercise(value, loss, role, role * last_role, role * (last_strike - strike), number(leg, at + 3),
                     number(leg, stage + 4));
            last_role = role, last_strike = strike;
        }
    }

    const real bend = -LOG2_E / 2 / (walk.deviation * walk.deviation);
    straight *= growth;
    vreal total = value[MIDDLE] - straight, weight = 1;
    EACH_NODE(int cells = 1; cells <= MIDDLE; cells++) {
        const vreal density = fast_exp2((vreal)(cells * cells * bend));
        total += density * ((value[MIDDLE - cells] - straight) + (value[MIDDLE + cells] - straight));
        weight += 2 * density;
    }
    return units * (total / (weight * growth));
}
