"""QuantLib's view of a shocked market on a later date, and the comparison of an aged Engine with it."""

import numpy as np
import QuantLib as ql

from tests.oracle import ACCURACY, ACT_365, TODAY, Scenario, engine_of, ql_date

START, HORIZON = ql_date(TODAY), ql_date("2026-03-16")
# Each way of ageing, and each precision, once: every further pair would compile every kernel again.
WAYS = [("constant", "double"), ("forward", "single")]


class Later(Scenario):
    """Making one moves QuantLib's evaluation date."""

    def __init__(self, levels, shocks, curves, date=HORIZON):
        self.origin, self.curves, self._made = Scenario(levels, shocks), curves, {}
        super().__init__(levels, shocks, date.to_date())

    def on(self, date):
        later = Later(self.levels, self.shocks, self.curves, date)
        later._made = self._made
        return later

    def curve(self, *names, spread=0.0):
        if (names, spread) not in self._made:
            self._made[names, spread] = self.origin.curve(*names, spread=spread)
        curve = self._made[names, spread]
        if self.curves == "forward":
            return ql.YieldTermStructureHandle(ql.ImpliedTermStructure(curve, self.today))
        sources = [(values, name) for values in (self.levels, self.shocks) for name in names]
        days = sorted({0, 55_000, *(day for source in sources for day, _ in self.origin._pillars(*source))})
        rates = [curve.zeroRate(max(day, 1) / 365, ql.Continuous).rate() for day in days]
        return ql.YieldTermStructureHandle(ql.ZeroCurve([self.today + day for day in days], rates, ACT_365))

    def _growth(self, paid, earned):
        if self.curves == "constant":
            return 1.0
        return self.origin.curve(earned).discount(self.today) / self.origin.curve(paid).discount(self.today)

    def spot(self, name):
        return self.origin.spot(name) * self._growth(
            "rate/EUR" if name == "SAP" else "rate/USD", f"dividend/{name}"
        )

    def fx(self, currency):
        return self.origin.fx(currency) * self._growth("rate/USD", f"rate/{currency}")

    def volatility(self, name, expiry, own=None, is_rate=False):
        left, gone = ql_date(expiry) - self.today, self.today - START
        if self.curves == "constant":
            return self.origin.volatility(name, (START + left).to_date(), own)
        whole = self.origin.volatility(name, expiry, own)
        if own is not None or is_rate:
            return whole
        early = self.origin.volatility(name, self.today.to_date())
        return (max(whole**2 * (gone + left) - early**2 * gone, 0) / left) ** 0.5


def aged_engine(trades, levels, curves, precision, **tables):
    return engine_of(trades, levels, precision, horizon={"period": HORIZON.ISO(), "curves": curves}, **tables)


def assert_aged(engine, levels, shocks, curves, value_all, tolerance):
    """`value_all(later)` gives each trade's value at the horizon plus its cash, with its gross size."""
    found = engine.base_values + engine.revalue(shocks)
    tolerance = ACCURACY.get(tolerance, tolerance)
    for label, shock in shocks.iterrows():
        value, size = np.array(value_all(Later(levels, shock, curves))).T
        error = (found.loc[label] - value).abs() / size
        assert error.max() <= tolerance, f"{error.idxmax()} is off by {error.max():.3g} in scenario {label}"
