// Draws the state of each path on the days that are wanted. paths/sources/bridge.py describes the method.
// It is all in float32, with fused multiply-adds, so every device draws the same bits.
//
// RATES      the count of Hull-White models. The variables are their rates, then those rates' integrals,
// VARIABLES  and then the lognormal models' Brownian motions

#if VARIABLES <= 32
#define EACH _Pragma("unroll") for
#else
#define EACH for
#endif
#define INLINE static inline __attribute__((always_inline))
#define ITEM get_global_id(0)
#define OWN(row) ((size_t)(row) * get_global_size(0) + ITEM)
#define FIRST_STREAM 2  // after those of Monte Carlo scenarios; each day has its own
#define COUNTER_ARGUMENTS global const vuint *restrict paths, const uint key0, const uint key1

// A step's figures: each rate's decay and the integral of that decay, and then the root of its covariance.
// A split's are those of its left part, the right part's decays, and the weights of the whole's noise.
#define ROOT (2 * RATES)
#define RIGHT (ROOT + VARIABLES * VARIABLES)
#define WEIGHTS (RIGHT + 2 * RATES)
#define FIGURES (WEIGHTS + VARIABLES * VARIABLES)

// The first `count` variables' new noise for a day.
INLINE void draw(const vuint path, const int day, const uint key0, const uint key1, global const float *figures,
                 const int count, vfloat *noise) {
    vfloat normal[VARIABLES + 3];
    EACH(int i = 0; i < count; i += 4) four_normals(path, FIRST_STREAM + day, i / 4, key0, key1, normal + i);
    EACH(int i = 0; i < count; i++) {
        vfloat sum = 0;
        EACH(int j = 0; j <= i; j++) sum = fma((vfloat)(figures[ROOT + i * VARIABLES + j]), normal[j], sum);
        noise[i] = sum;
    }
}

// Variable i, carried over a step without new noise.
INLINE vfloat carried(global const float *decays, const vfloat *state, const int i) {
    if (i < RATES) return decays[i] * state[i];
    return i < 2 * RATES ? fma((vfloat)(decays[i]), state[i - RATES], state[i]) : state[i];
}

// steps[k]: the last day (x) and the figures (y) of the step from anchor k to the next.
kernel void draw_steps(COUNTER_ARGUMENTS, global const int2 *restrict steps, global const float *restrict figures,
                       global vfloat *restrict noises) {
    const int step = get_global_id(1);
    vfloat noise[VARIABLES];
    draw(paths[ITEM], steps[step].x, key0, key1, figures + (size_t)steps[step].y * FIGURES, VARIABLES, noise);
    EACH(int i = 0; i < VARIABLES; i++) noises[OWN(step * VARIABLES + i)] = noise[i];
}

kernel void add_steps(const int count, global const int2 *restrict steps, global const float *restrict figures,
                      global const float *restrict volatilities, global const vfloat *restrict noises,
                      global vfloat *restrict anchors) {
    vfloat state[VARIABLES];
    EACH(int i = 0; i < VARIABLES; i++) anchors[OWN(i)] = state[i] = 0;
    for (int step = 0, at = 0; step < count; step++, at += VARIABLES) {
        global const float *decays = figures + (size_t)steps[step].y * FIGURES;
        EACH(int i = VARIABLES - 1; i >= 0; i--) {  // an integral before its rate
            state[i] = fma((vfloat)(volatilities[at + i]), noises[OWN(at + i)], carried(decays, state, i));
            anchors[OWN(at + VARIABLES + i)] = state[i];
        }
    }
}

// The state at the start of a span of days, and the noise over it at a volatility of one.
typedef struct {
    vfloat start[VARIABLES], noise[VARIABLES];
} Span;

// Leaves the right part in place of the whole, and the left part after it.
INLINE void split(Span *span, const vuint path, const int day, const uint key0, const uint key1,
                  global const float *figures, global const float *volatilities, const int count) {
    vfloat left[VARIABLES], whole[VARIABLES], start[VARIABLES];
    draw(path, day, key0, key1, figures, count, left);
    EACH(int i = 0; i < count; i++) whole[i] = span->noise[i], start[i] = span->start[i];
    EACH(int i = 0; i < count; i++) {
        EACH(int j = 0; j < (i < 2 * RATES ? 2 * RATES : count); j++)
            left[i] = fma((vfloat)(figures[WEIGHTS + i * VARIABLES + j]), whole[j], left[i]);
    }
    EACH(int i = 0; i < count; i++) {
        span[1].start[i] = start[i], span[1].noise[i] = left[i];
        span->start[i] = fma((vfloat)(volatilities[i]), left[i], carried(figures, start, i));
        span->noise[i] = whole[i] - carried(figures + RIGHT, left, i);
    }
}

// A work-item fills in the days from one anchor to the next.
// splits[i]: its day (x), its figures (y), its place on the stack (z), and whether prices are wanted (w).
// The rows of day d are those from day_rows[d], and `variables` says which each holds.
kernel void bridge(COUNTER_ARGUMENTS, global const int *restrict anchor_days, global const int *restrict starts,
                   global const int4 *restrict splits, global const float *restrict figures,
                   global const float *restrict volatilities, global const vfloat *restrict noises,
                   global const vfloat *restrict anchors, global const int *restrict day_rows,
                   global const int *restrict variables, global vstored *restrict rows) {
    const int step = get_global_id(1), at = step * VARIABLES, first_day = anchor_days[step];
    for (int row = day_rows[first_day]; row < day_rows[first_day + 1]; row++)
        rows[OWN(row)] = CONVERT(STORE, anchors[OWN(at + variables[row])]);
    if (starts[step] == starts[step + 1]) return;

    Span stack[DEPTH];
    EACH(int i = 0; i < VARIABLES; i++) stack->start[i] = anchors[OWN(at + i)], stack->noise[i] = noises[OWN(at + i)];
    for (int next = starts[step]; next < starts[step + 1]; next++) {
        const int4 own = splits[next];
        global const float *its = figures + (size_t)own.y * FIGURES;
        Span *span = stack + own.z;
        if (VARIABLES > 2 * RATES && own.w) split(span, paths[ITEM], own.x, key0, key1, its, volatilities + at, VARIABLES);
        else split(span, paths[ITEM], own.x, key0, key1, its, volatilities + at, 2 * RATES);
        for (int row = day_rows[own.x]; row < day_rows[own.x + 1]; row++)
            rows[OWN(row)] = CONVERT(STORE, span->start[variables[row]]);
    }
}
