// Random numbers that are a function of a key and a counter, with the same bits on every device.

static vuint high_product(const vuint x, const uint factor) {
    return CONVERT(uint, (CONVERT(ulong, x) * (ulong)factor) >> 32);
}

// Philox4x32-10: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
static void philox(vuint word[4], uint key0, uint key1) {
#pragma unroll
    for (int round = 0; round < 10; round++) {
        const vuint first = high_product(word[2], 0xCD9E8D57u) ^ word[1] ^ key0;
        const vuint third = high_product(word[0], 0xD2511F53u) ^ word[3] ^ key1;
        word[1] = word[2] * 0xCD9E8D57u;
        word[3] = word[0] * 0xD2511F53u;
        word[0] = first;
        word[2] = third;
        key0 += 0x9E3779B9u;
        key1 += 0xBB67AE85u;
    }
}

// Newton's method, since OpenCL's sqrt may round either way.
static vfloat exact_order_sqrt(const vfloat x) {
    vfloat inverse = AS(float, 0x5f3759df - (AS(int, x) >> 1));
    for (int step = 0; step < 3; step++)
        inverse = fma(inverse, fma(-0.5f * x * inverse, inverse, (vfloat)(0.5f)), inverse);
    return x * inverse;
}

// Above zero, and at most one.
static vfloat uniform_of(const vuint word) {
    return fma(CONVERT(float, word >> 8), (vfloat)(0x1p-24f),
               fma(CONVERT(float, word & 255), (vfloat)(0x1p-32f), (vfloat)(0x1p-33f)));
}

// Box and Muller's two normals from two words. They reach 6.7 standard deviations.
static void box_muller(const vuint radial, const vuint angular, vfloat *first, vfloat *second) {
    vfloat radius = exact_order_sqrt(fabs(2.0f * polynomial_log(uniform_of(radial))));
    radius = (angular & 1) != 0 ? -radius : radius;
    // An angle within 45 degrees of zero; two more bits choose the quadrant.
    const vfloat angle = fma(CONVERT(float, angular >> 9), (vfloat)(0x1p-23f), (vfloat)(0x1p-24f - 0.5f)) * M_PI_2_F;
    const vfloat square = angle * angle;
    vfloat sine = HORNER(HORNER((vfloat)(1 / 362880.0f), square, -1 / 5040.0f), square, 1 / 120.0f);
    sine = HORNER(HORNER(sine, square, -1 / 6.0f), square, 1.0f) * angle;
    vfloat cosine = HORNER(HORNER((vfloat)(1 / 40320.0f), square, -1 / 720.0f), square, 1 / 24.0f);
    cosine = HORNER(HORNER(cosine, square, -0.5f), square, 1.0f);
    *first = radius * ((angular & 2) != 0 ? sine : cosine);
    *second = radius * ((angular & 2) != 0 ? cosine : sine);
}

// Four independent normals. Each stream is a sequence of such quartets, apart from the other streams.
enum { COMMON_STREAM, SPECIFIC_STREAM };
static void four_normals(const vuint scenarios, const uint stream, const uint quartet, const uint key0,
                         const uint key1, vfloat normal[4]) {
    vuint word[4] = {scenarios, (vuint)(quartet), (vuint)(stream), (vuint)(0)};
    philox(word, key0, key1);
    box_muller(word[0], word[1], &normal[0], &normal[1]);
    box_muller(word[2], word[3], &normal[2], &normal[3]);
}

// The normal that belongs to a name, wherever the name stands among the factors. It needs only two words,
// which Philox2x32-10, of the same paper, gives for half the work.
static vfloat named_normal(const vuint scenarios, const uint2 name, const uint key0, const uint key1) {
    vuint first = scenarios, second = (vuint)(name.y ^ key1);
    uint key = name.x ^ key0;
#pragma unroll
    for (int round = 0; round < 10; round++) {
        const vuint next = high_product(first, 0xD256D193u) ^ second ^ key;
        second = first * 0xD256D193u;
        first = next;
        key += 0x9E3779B9u;
    }
    vfloat normal, unused;
    box_muller(first, second, &normal, &unused);
    return normal;
}
