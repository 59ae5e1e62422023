// What calls and puts add to a bond at a horizon. models/calls_on_the_way.py describes the method.
//
// numbers: units, whether it has a put, and its counts of views, of their payments and of their stages;
//          for each view: its counts of payments, stages and flows, its last deviation, the call's amount, the
//          put's, and one over the width of a close decision;
//          for each payment: its value in the view, and at the horizon; then those of hull_white.cl
// reads:   for each payment, the discount curve in the view and at the horizon; then those of hull_white.cl

static vreal share_of(const vreal gain, const real per_width) {
    return LESSER(GREATER((real)0.5 + gain * per_width, (vreal)(0)), (vreal)(1));
}

static vreal leg_value(const Leg leg) {
    const int stop = 5 + 7 * (int)number(leg, 2), payments = (int)number(leg, 3);
    Walk walk = {stop + 2 * payments, 0, stop + 2 * payments + 7 * (int)number(leg, 4), 2 * payments, 0};
    vreal value = 0, held = 1;
    _Pragma("unroll 1") for (int view = 5, read = 0; view < stop; view += 7) {
        vreal straight = 0, forgone = 0, rights = 0;
        for (int left = (int)number(leg, view); left > 0; left--, read += 2) {
            straight += number(leg, stop + read) * fast_exp(-curve_shock(leg, read));
            forgone += number(leg, stop + read + 1) * fast_exp(-curve_shock(leg, read + 1));
        }
        const bool is_last = view + 7 == stop;
        const real call = number(leg, view + 4), put = number(leg, view + 5), per_width = number(leg, view + 6);
        // Later calls only lower a bond, so one that is below the call without them is not called.
        const vreal doubt = is_last || number(leg, 1) != 0 ? held : held * share_of(straight - call, per_width);
        walk.count = (int)number(leg, view + 1), walk.deviation = number(leg, view + 3);
        // The branch only saves work: a lane that is not in doubt ignores the result.
        if (walk.count > 0 && least(-doubt) < 0) rights = rights_value(leg, walk, 1);
        rights = doubt > 0 ? rights : (vreal)(0);
        const int flows = (int)number(leg, view + 2);
        walk.stages += 7 * walk.count, walk.flows += 4 * flows, walk.read += flows;

        if (is_last) return number(leg, 0) * (value + held * rights);
        const vreal called = share_of(straight + rights - call, per_width);
        const vreal is_put = LESSER(share_of(put - straight - rights, per_width), 1 - called);
        value += held * (called * (call - forgone) + is_put * (put - forgone));
        held *= 1 - called - is_put;
    }
    return 0;
}
