// The types that every kernel shares.
//
// REAL_BITS   32 or 64: the precision of the arithmetic
// STORE_BITS  32 or 64: the precision of what the kernel writes
// WIDTH       scenarios for each work-item
// HAS_DOUBLE  0 or 1

#if HAS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#ifdef UNFUSED  // for code whose bits must not depend on the compiler
#pragma OPENCL FP_CONTRACT OFF
#endif

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#if WIDTH == 1
#define VECTOR(type) type
#define ANY(test) (test)
#else
#define VECTOR(type) PASTE(type, WIDTH)
#define ANY(test) any(test)
#endif
#define CONVERT(type, x) PASTE(convert_, VECTOR(type))(x)
#define AS(type, x) PASTE(as_, VECTOR(type))(x)

#if REAL_BITS == 64
#define REAL double
#else
#define REAL float
#endif
#if STORE_BITS == 64
#define STORE double
#else
#define STORE float
#endif

typedef REAL real;
typedef PASTE(REAL, 2) real2;
typedef PASTE(REAL, 4) real4;
typedef VECTOR(REAL) vreal;
typedef STORE stored;
typedef VECTOR(STORE) vstored;

// A vector's scenarios one by one, for the rare step that cannot be done on all at once.
typedef union {
    vreal all;
    real lane[WIDTH];
} Lanes;

// Unlike fmin and fmax, these are one instruction on every CPU.
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
// A GPU's fmin and fmax are one instruction, where choosing between vectors is three. These take reals only.
#ifdef CPU
#define FAST_MIN LESSER
#define FAST_MAX GREATER
#else
#define FAST_MIN fmin
#define FAST_MAX fmax
#endif

// Row `index` from `first`, where rows are `pitch` elements apart. In this form a GPU needs one multiply-add.
#define STRIDED(type, first, index, pitch) \
    (*(type *)((global char *)(first) + (size_t)(uint)(index) * (uint)((pitch) * sizeof(type))))

static real least(const vreal x) {
#if WIDTH == 16
    const PASTE(REAL, 8) x8 = FAST_MIN(x.lo, x.hi);
#elif WIDTH == 8
    const vreal x8 = x;
#endif
#if WIDTH >= 8
    const PASTE(REAL, 4) x4 = FAST_MIN(x8.lo, x8.hi);
#elif WIDTH == 4
    const vreal x4 = x;
#endif
#if WIDTH >= 4
    const real2 x2 = FAST_MIN(x4.lo, x4.hi);
#elif WIDTH == 2
    const vreal x2 = x;
#endif
#if WIDTH >= 2
    return FAST_MIN(x2.lo, x2.hi);
#else
    return x;
#endif
}
