// The value of max(sign x (asset - strike), 0), both given as present values. `sign` is 1 or -1, and
// `deviation` is volatility x the square root of time. A zero in any of them gives the limit.
static vreal black(const real sign, const vreal asset, const vreal strike, const vreal deviation) {
    const vreal spread = sign * FAST_MAX(deviation, TINY);
    const vreal ratio = FAST_MAX(asset, TINY) * fast_reciprocal(FAST_MAX(strike, TINY));
    const vreal upper = fast_log(ratio) * fast_reciprocal(spread) + spread / 2;
    return sign * (asset * normal_cdf(upper) - strike * normal_cdf(upper - spread));
}
