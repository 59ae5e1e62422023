// float32 exponential and logarithm from fused multiply-adds alone, so that every device gives the same bits.

typedef VECTOR(float) vfloat;
typedef VECTOR(int) vint;
typedef VECTOR(uint) vuint;

#define HORNER(sum, x, coefficient) fma(sum, x, (vfloat)(coefficient))

// Splits 2^x into scale x (1 + excess). x is cut to [-127, 128], which give scales of zero and infinity.
static vfloat exp2_excess(vfloat x, vfloat *scale) {
    x = x < -127.0f ? (vfloat)(-127.0f) : x;
    x = x > 128.0f ? (vfloat)(128.0f) : x;
    const vfloat shifted = x + 12583039.0f;  // 1.5 x 2^23 + 127: leaves the biased exponent in the low bits
    const vfloat f = x - (shifted - 12583039.0f);
    *scale = AS(float, AS(uint, shifted) << 23);
    vfloat p = HORNER((vfloat)(1.54614478e-04f), f, 1.33908668e-03f);
    p = HORNER(p, f, 9.61805694e-03f);
    p = HORNER(p, f, 5.55035695e-02f);
    p = HORNER(p, f, 2.40226507e-01f);
    return HORNER(p, f, 6.93147182e-01f) * f;
}

static vfloat polynomial_exp2(const vfloat x) {
    vfloat scale;
    const vfloat excess = exp2_excess(x, &scale);
    return scale * (1.0f + excess);
}

// For positive, normal x. Zero and infinity give about -88 and 89.
static vfloat polynomial_log(const vfloat x) {
    const vint exponent = (AS(int, x) - 0x3f3504f3) >> 23;  // puts the mantissa in [sqrt(1/2), sqrt(2))
    const vfloat f = AS(float, AS(int, x) - (exponent << 23)) - 1.0f;
    vfloat p = HORNER((vfloat)(8.74394551e-02f), f, -1.43773302e-01f);
    p = HORNER(p, f, 1.49490952e-01f);
    p = HORNER(p, f, -1.65606961e-01f);
    p = HORNER(p, f, 1.99569777e-01f);
    p = HORNER(p, f, -2.50021547e-01f);
    p = HORNER(p, f, 3.33341837e-01f);
    p = HORNER(p, f, -4.99999881e-01f);
    p = HORNER(p, f, 1.00000000e+00f);
    return fma(p, f, CONVERT(float, exponent) * M_LN2_F);
}
