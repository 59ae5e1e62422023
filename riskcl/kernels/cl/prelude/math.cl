// The functions that dominate pricing, each in the fastest form of known accuracy.
// In single precision exp and reciprocal are good to 3e-7 relative, log and normal_cdf to 3e-7 absolute.

#if REAL_BITS == 32 && defined(NVIDIA)

#define BY_INSTRUCTION(name, instruction)                                                  \
    static vreal name(const vreal x) {                                                     \
        Lanes each = {x};                                                                  \
        _Pragma("unroll") for (int i = 0; i < WIDTH; i++)                                  \
            asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(each.lane[i]) : "f"(each.lane[i])); \
        return each.all;                                                                   \
    }
BY_INSTRUCTION(fast_exp2, "ex2")
BY_INSTRUCTION(fast_log2, "lg2")
BY_INSTRUCTION(fast_reciprocal, "rcp")
BY_INSTRUCTION(fast_sqrt, "sqrt")
static vreal fast_log(const vreal x) { return fast_log2(x) * M_LN2_F; }

static vreal unfused_difference(const vreal x, const real y) {
    Lanes each = {x};
    _Pragma("unroll") for (int i = 0; i < WIDTH; i++)
        asm("sub.rn.f32 %0, %1, %2;" : "=f"(each.lane[i]) : "f"(each.lane[i]), "f"(y));
    return each.all;
}
#define RARELY asm volatile("");  // or the compiler works out the branch every time

#else

// Exactly zero if they are equal, where a compiler might fuse a subtraction into the product that made x.
static vreal unfused_difference(const vreal x, const real y) { return x == y ? (vreal)(0) : x - y; }
#define RARELY

static vreal fast_reciprocal(const vreal x) { return 1 / x; }
static vreal fast_sqrt(const vreal x) { return sqrt(x); }
#if REAL_BITS == 32 && defined(CPU)
static vreal fast_exp2(const vreal x) { return polynomial_exp2(x); }
static vreal fast_log(const vreal x) { return polynomial_log(x); }
#else
static vreal fast_exp2(const vreal x) { return exp2(x); }
static vreal fast_log(const vreal x) { return log(x); }
#endif

#endif

#if REAL_BITS == 32

#define LOG2_E M_LOG2E_F
#define TINY 1e-18f  // a stand-in for zero, whose square and reciprocal are still normal

#ifdef CPU
// Abramowitz and Stegun 26.2.17. A CPU divides while it works on the exponential.
static vreal normal_tail(const vreal x) {
    const vreal t = fast_reciprocal(1.0f + 0.2316419f * x);
    const float density = 0.39894228f;
    const vreal series =
        t * (0.319381530f * density +
             t * (-0.356563782f * density +
                  t * (1.781477937f * density + t * (-1.821255978f * density + t * (1.330274429f * density)))));
    return fast_exp2(x * x * (-0.5f * LOG2_E)) * series;
}
#else
// A GPU's reciprocals and exponentials queue for the same few units. So the tail's base-2 log is a polynomial:
// a minimax fit that falls throughout, and gives the tail within 6e-8, and within 8% up to 9 deviations.
static vreal normal_tail(const vreal x) {
    vreal p = HORNER((vreal)(-6.05386049e-07f), x, 1.20023115e-05f);
    p = HORNER(p, x, -5.71927158e-05f);
    p = HORNER(p, x, -4.35954455e-04f);
    p = HORNER(p, x, 7.42521882e-03f);
    p = HORNER(p, x, -5.27183749e-02f);
    p = HORNER(p, x, -4.59146887e-01f);
    p = HORNER(p, x, -1.15111065e+00f);
    return fast_exp2(HORNER(p, x, -1.0f));
}
#endif

// The far tail is not accurate relative to itself: use erfc for that.
static vreal normal_cdf(const vreal x) {
    const vreal tail = normal_tail(fabs(x));
#ifdef CPU
    return x > 0 ? 1 - tail : tail;
#else
    Lanes side = {x}, each = {tail};
    _Pragma("unroll") for (int i = 0; i < WIDTH; i++)
        if (side.lane[i] > 0) each.lane[i] = 1 - each.lane[i];
    return each.all;
#endif
}

#else

#define LOG2_E M_LOG2E
#define TINY 1e-150

static vreal normal_cdf(const vreal x) { return 0.5 * erfc(x * -M_SQRT1_2); }

#endif

static vreal fast_exp(const vreal x) { return fast_exp2(x * LOG2_E); }
static vreal normal_pdf(const vreal x) { return (real)0.3989422804014327 * fast_exp2(x * x * (-LOG2_E / 2)); }

#define EXPM1_SERIES(x) (x + x * x * (0.5f + x * (1 / 6.0f + x * (1 / 24.0f + x * (1 / 120.0f + x * (1 / 720.0f))))))

// exp(x) - 1, accurate relative to itself where x is small.
static vreal fast_expm1(const vreal x) {
#if REAL_BITS == 32
    return fabs(x) < 0.25f ? EXPM1_SERIES(x) : fast_exp(x) - 1;
#else
    return expm1(x);
#endif
}

// The same, but it skips the exponential where no scenario of the vector needs it.
static vreal mostly_small_expm1(const vreal x) {
#if REAL_BITS == 32
    vreal result = EXPM1_SERIES(x);
    if (ANY(fabs(x) >= 0.25f)) {
        RARELY result = fabs(x) < 0.25f ? result : fast_exp(x) - 1;
    }
    return result;
#else
    return expm1(x);
#endif
}
