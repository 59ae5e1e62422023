// Touching a barrier. models/barriers.py explains these formulas, and has their twins in float64.

#define LEAST_DEVIATION ((real)1e-12)
#define PEAK_DENSITY ((real)0.3989422804014327)

// The change in the log of the spot, finite at a shock of -100%.
static vreal log_spot_shock(const Leg leg) {
    const vreal shock = scalar_shock(leg, 0);
    return shock > -1 ? log1p(shock) : -600;
}

#ifdef PATHS
#define AT_TOUCH 0  // what is paid at a touch has been paid

// From a barrier, given today's distance. The last read is the spot's extreme so far.
static vreal distance_of(const Leg leg, const real side, const real base) {
    return base + side * curve_shock(leg, 4) > 0 ? base + side * log_spot_shock(leg) : (vreal)(0);
}
#else
#define AT_TOUCH 1

// From a barrier, given the base distance at the horizon. It was touched if it is, or was just after the shock.
static vreal distance_of(const Leg leg, const real side, const real base) {
    const vreal shocked = base + side * log_spot_shock(leg);
    return shocked - side * BASE_CARRY(leg) > 0 ? shocked + side * CARRY_SHOCK(leg) : (vreal)(0);
}
#endif

// (x + 5) x scaled_tail(x), as a polynomial in (x - 5) / (x + 5): a Chebyshev fit, good to 2e-15 relative.
constant real TAIL_FIT[] = {
    5.15149148414365e-09,    -2.3627806809984696e-09, -5.814075964772123e-08, 2.982859360587796e-08,
    4.218019214345917e-07,   -3.234975223645712e-07,  -2.759874941000551e-06, 3.972040494132025e-06,
    1.667647203764637e-05,   -4.9758894070719146e-05, -5.9374254572618246e-05, 0.0005448979466789269,
    -0.000797869671103672,   -0.0029933765747193965,  0.020795066827479357,   -0.06911863872545303,
    0.16502036616910737,     -0.31353315667043613,    0.49530561596999373,    -0.6653825028900684,
    0.769193049750063};

// normal_cdf(-x) exp(x^2 / 2), for x that is not negative.
static vreal scaled_tail(const vreal x) {
    const vreal inverse = 1 / (x + 5), q = 1 - 10 * inverse;
    vreal sum = TAIL_FIT[0];
#pragma unroll
    for (int i = 1; i < 21; i++) sum = sum * q + TAIL_FIT[i];
    return sum * inverse;
}

// The real part of scaled_tail(x + iy), by Taylor's series in y. y^2 is at most -2 x rate x time.
static vreal real_scaled_tail(const vreal x, const vreal y_squared) {
    vreal even = scaled_tail(x), odd = PEAK_DENSITY - x * even, factor = 1, sum = even;
#pragma unroll 1
    for (int order = 1; order < 32; order += 2) {
        even = order * even - x * odd;
        odd = (order + 1) * odd - x * even;
        factor *= y_squared * ((real)-1 / (order * (order + 1)));
        sum += factor * even;
    }
    return sum;
}

// The log of the spot, in deviations, turned so that it starts above the barrier and touches it at zero.
typedef struct {
    vreal deviation, start, drift;
} Path;

static Path path_of(const Option option, const real side, const vreal distance) {
    Path path;
    path.deviation = GREATER(option.deviation, LEAST_DEVIATION);
    path.start = GREATER(distance, 0) / path.deviation;
    path.drift = side * ((option.rate - option.dividend) / path.deviation - path.deviation / 2);
    return path;
}

// The value of one, paid when the barrier is first touched before expiry.
static vreal paid_at_hit(const Path path, const vreal rate) {
    const vreal start = path.start, drift = path.drift;
    const vreal gaussian = exp(-(start + drift) * (start + drift) / 2 - rate);
    const vreal square = drift * drift + 2 * rate, root = sqrt(fabs(square));
    const vreal near = gaussian * scaled_tail(fabs(start - root)), far = gaussian * scaled_tail(start + root);
    const vreal decay = drift < 0 ? 2 * rate / (root - drift) : drift + root;
    vreal value = far + (start > root ? near : exp(-start * decay) - near);
    if (least(square) < 0) {
        const vreal conjugates = 2 * gaussian * real_scaled_tail(LESSER(start, 10), -square);  // gaussian is nil beyond
        value = square < 0 ? conjugates : value;
    }
    return start > 0 ? value : AT_TOUCH;
}
