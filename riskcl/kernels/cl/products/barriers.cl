// Touching a barrier. models/barriers.py explains these formulas, and has their twins in float64.

#define LEAST_DEVIATION ((real)1e-12)
#define PEAK_DENSITY ((real)0.3989422804014327)
#define FAR_TAIL (REAL_BITS == 64 ? 30 : 8)  // from here a series is exact to rounding; soon erfc underflows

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

// normal_cdf(-x) exp(x^2 / 2), for x that is not negative.
static vreal scaled_tail(const vreal x) {
    const vreal near = LESSER(x, FAR_TAIL) * (real)0.7071067811865476;
    const vreal inverse = 1 / GREATER(x, FAR_TAIL), u = inverse * inverse;
    const vreal series = PEAK_DENSITY * inverse * (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u)))));
    return x < FAR_TAIL ? erfc(near) * exp(near * near) / 2 : series;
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
