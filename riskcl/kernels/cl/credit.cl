// Draws each issuer's new rating, and writes the columns that follow from it among those of a launch.
// Like the scenarios, a rating depends on the seed, the scenario and the issuer alone, on every device.
//
// issuers[i]   its rating (x), its first loading (y) and its first column (z); the next issuer's bound them
// places       by column: a shape of the ratings' spreads, or else one of these
enum { DEFAULT_PLACE = -1, RECOVERY_PLACE = -2, RATING_PLACE = -3 };
enum { NOBODY_MOVES, FROM_FILE, DRAWN };  // only drawn variables start with the copula's scale

typedef union {
    vstored all;
    stored lane[WIDTH];
} StoredLanes;

// The log of a gamma variable, by Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
// `shape` holds their d (x) and c (y), the power of the uniform that a shape below one needs (z), and a term to add (w).
// Only the scenarios whose `waiting` is positive are drawn.
static vfloat log_gamma_draw(const vuint scenarios, const uint2 name, const uint which, const uint key0,
                             const uint key1, const float4 shape, vfloat waiting) {
    vfloat found = 0;
    for (uint attempt = 0; attempt < 32 && least(-waiting) < 0; attempt++) {
        vuint word[4] = {scenarios, (vuint)(name.x), (vuint)(name.y), (vuint)(1 + which + 2 * attempt)};
        philox(word, key0, key1);
        vfloat normal, unused;
        box_muller(word[0], word[1], &normal, &unused);
        const vfloat root = fma(normal, (vfloat)(shape.y), (vfloat)(1.0f));
        const vfloat log_cube = 3.0f * polynomial_log(GREATER(root, (vfloat)(TINY)));
        const vfloat bound = 0.5f * normal * normal + shape.x * (1.0f - root * root * root + log_cube);
        // A large d would only magnify rounding, where fewer than one in 100,000 is refused.
        const vfloat refused = shape.x > 4000.0f ? (vfloat)(-1.0f) : polynomial_log(uniform_of(word[2])) - bound;
        found = waiting > 0 ? log_cube + shape.z * polynomial_log(uniform_of(word[3])) + shape.w : found;
        waiting = refused < 0 ? (vfloat)(0) : waiting;
    }
    return found;
}

// A beta variable is one gamma's share of two.
static vfloat beta_draw(const vuint scenarios, const uint2 name, const uint key0, const uint key1,
                        global const float4 *shapes, const vfloat wanted) {
    vfloat odds = 0;
    _Pragma("unroll 1") for (uint which = 0; which < 2; which++)
        odds = log_gamma_draw(scenarios, name, which, key0, key1, shapes[which], wanted) - odds;
    const vfloat inverse = 1.0f + polynomial_exp2(LESSER(odds * M_LOG2E_F, (vfloat)(100.0f)));
    return polynomial_exp2(-M_LOG2E_F * polynomial_log(inverse));
}

kernel void fill_credit_columns(
    const int source, global const vuint *restrict scenarios, const uint key0, const uint key1,
    global const void *restrict variables, const int variable_count, const int variables_are_double,
    const int issuer_count, global const int4 *restrict issuers, global const uint2 *restrict names,
    global const float *restrict specific, global const int *restrict loaded, global const float *restrict loadings,
    global const stored *restrict recoveries, global const float4 *restrict recovery_shapes,
    global const int *restrict places, const int default_rating, global const float *restrict thresholds,
    const int shape_count, global const stored *restrict base_spreads, global const stored *restrict spread_shocks,
    global void *restrict columns, const int column_count, const int first_own, const int is_double) {
    const size_t vector = get_global_id(0), step = GRANULE / WIDTH;
    const size_t first_variable = FIRST_COLUMN(vector, variable_count);
    const size_t first_column = FIRST_COLUMN(vector, column_count) + first_own * step;
    spread_shocks += FIRST_COLUMN(vector, default_rating * shape_count) * WIDTH;
#define VARIABLE(row) READ_COLUMN(float, variables, variables_are_double, first_variable + (row) * step)

    const int first = get_global_id(1) * ISSUERS_PER_ITEM;
    for (int issuer = first; issuer < min(first + ISSUERS_PER_ITEM, issuer_count); issuer++) {
        const int4 own = issuers[issuer], next = issuers[issuer + 1];
        Lanes rating = {(vfloat)(own.x)}, drawn = {(vfloat)(-1.0f)};
        if (source != NOBODY_MOVES) {
            const vuint own_scenarios = scenarios[vector];
            vfloat x = specific[issuer] * named_normal(own_scenarios, names[issuer], key0, key1);
            for (int at = own.y; at < next.y; at++) x = fma((vfloat)(loadings[at]), VARIABLE(1 + loaded[at]), x);
            if (source == DRAWN) x *= VARIABLE(0);
            rating.all = 0;
            for (int at = own.x * default_rating; at < (own.x + 1) * default_rating; at++)
                rating.all += x < thresholds[at] ? (vfloat)(1) : (vfloat)(0);
            const vfloat defaults = rating.all - (float)(default_rating - 1);  // positive where it does
            if (recovery_shapes[2 * issuer].x > 0 && least(-defaults) < 0)
                drawn.all = beta_draw(own_scenarios, names[issuer], key0, key1, recovery_shapes + 2 * issuer, defaults);
        } else if (own.x == default_rating) {
            rating.all = 0;
        }

        // In default, a holding is first valued at today's rating.
        const int old_row = own.x * shape_count;
        int new_row[WIDTH];
#pragma unroll
        for (int i = 0; i < WIDTH; i++)
            new_row[i] = rating.lane[i] == default_rating ? old_row : (int)rating.lane[i] * shape_count;

        for (int column = own.z; column < next.z; column++) {
            const int place = places[column];
            StoredLanes value;
            if (place >= 0) {
                const StoredLanes old = {*(global const vstored *)(spread_shocks + (old_row + place) * GRANULE)};
                const stored old_base = base_spreads[old_row + place];
#pragma unroll
                for (int i = 0; i < WIDTH; i++)
                    value.lane[i] = (base_spreads[new_row[i] + place] - old_base) +
                                    (spread_shocks[(new_row[i] + place) * GRANULE + i] - old.lane[i]);
            } else if (place == RATING_PLACE) {
                value.all = CONVERT(STORE, rating.all);
            } else {
                const vstored share = CONVERT(STORE, drawn.all), minus_one = -1;
                const vstored recovery = share < 0 ? (vstored)(recoveries[issuer]) : share;
                const vstored defaulted = place == DEFAULT_PLACE ? minus_one : recovery;
                const vstored alive = place == DEFAULT_PLACE ? (vstored)(0) : minus_one;
                value.all = CONVERT(STORE, rating.all) == (stored)default_rating ? defaulted : alive;
            }
            const size_t at = first_column + column * step;
#if HAS_DOUBLE
            if (is_double) ((global VECTOR(double) *)columns)[at] = CONVERT(double, value.all);
            else
#endif
                ((global vfloat *)columns)[at] = CONVERT(float, value.all);
        }
    }
}
