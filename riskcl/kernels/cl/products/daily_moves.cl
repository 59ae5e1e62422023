// The changes in overnight rates that are worked out day by day. Their inputs come last in a leg:
// numbers: for each period, its count of runs and whether they compound; then each run's share and power
// reads:   for each run, the projection curve at its start and its end
typedef struct {
    int period, share, read;  // where the next of each is
} Runs;

// `numbers` and `reads` count what comes before them.
static Runs runs_after(const int numbers, const int reads, const int periods) {
    const Runs runs = {numbers, numbers + 2 * periods, reads};
    return runs;
}

// The change in the next period. One that has no runs changes by `otherwise`.
static vreal next_change(const Leg leg, Runs *runs, const vreal otherwise) {
    const int count = (int)number(leg, runs->period);
    const real compounds = number(leg, runs->period + 1);
    runs->period += 2;
    if (count == 0) return otherwise;
    vreal change = 0;
    for (int run = 0; run < count; run++, runs->share += 2, runs->read += 2) {
        const vreal shock = curve_shock(leg, runs->read + 1) - curve_shock(leg, runs->read);
        const vreal growth = fast_expm1(number(leg, runs->share + 1) * shock);
        change += number(leg, runs->share) * growth * (1 + compounds * change);
    }
    return change;
}
