// Settles the holdings of issuers that default. It comes after all other passes, and finishes their P&L.
//
// claims[i]    the column of its issuer's recovery (x), which is negative unless it defaults; its scale row (y);
//              and its rule (z)
// amounts[i]   its face (x), and the base value of its other legs (y)

enum { ON_FACE, ON_VALUE, PROTECTION };

PASS_KERNEL settle_claims(PASS_ARGUMENTS, global const void *restrict columns, const int column_count,
                          const int is_double, global const int4 *restrict claims,
                          global const real2 *restrict amounts) {
    BATCH_MINIMA(MINIMA);
    global const vreal *rows = OWN_ROWS;
    const size_t first_column = FIRST_COLUMN(OWN_VECTOR, column_count);
    const int stop = chunk_starts[get_group_id(0) + 1];
    Sum sum = ZERO_SUM;

    for (int first = chunk_starts[get_group_id(0)]; first < stop; first += MINIMA) {
        const int count = min(MINIMA, stop - first);
        for (int entry = first; entry < first + count; entry++) {
            const int4 claim = claims[entry];
            int4 route = routes[entry];
            vreal pnl = 0;
            if (route.x >= 0) pnl = SLOT(route.x);
            route.x = -1;
            const vreal recovery =
                READ_COLUMN(REAL, columns, is_double, first_column + (size_t)claim.x * (GRANULE / WIDTH));
            if (least(-recovery) <= 0) {
                const real2 amount = amounts[entry];
                const vreal face = amount.x * (1 + ROW(rows, claim.y));
                vreal settled = (claim.z == PROTECTION ? 1 - recovery : recovery) *
                                (claim.z == ON_VALUE ? amount.y + pnl : face) - amount.y;
                if (claim.z == ON_FACE) settled = amount.x < 0 ? GREATER(settled, pnl) : LESSER(settled, pnl);
                pnl = recovery < 0 ? pnl : settled;
            }
            OWN_MINIMUM(entry - first) = finish(pnl, route, slots, partials, &sum);
        }
        FLUSH_MINIMA(first, count);
    }
}
