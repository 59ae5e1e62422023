"""Portfolio rows as QuantLib schedules and coupons."""

import datetime
from itertools import pairwise

import numpy as np
import pandas as pd
import QuantLib as ql

from tests.oracle import TODAY, Scenario, ql_date

CALENDARS = {
    "": ql.WeekendsOnly(),
    "TARGET": ql.TARGET(),
    "UK": ql.UnitedKingdom(),
    "JP": ql.Japan(),
    "US-SOFR": ql.UnitedStates(ql.UnitedStates.SOFR),
    "US+UK": ql.JointCalendar(ql.UnitedStates(ql.UnitedStates.Settlement), ql.UnitedKingdom()),
}
ROLLS = {
    "unadjusted": ql.Unadjusted,
    "following": ql.Following,
    "modified_following": ql.ModifiedFollowing,
    "preceding": ql.Preceding,
    "modified_preceding": ql.ModifiedPreceding,
}
DAY_COUNTS = {
    "ACT/ACT ICMA": None,  # needs a schedule
    "ACT/ACT ISDA": ql.ActualActual(ql.ActualActual.ISDA),
    "ACT/360": ql.Actual360(),
    "ACT/365F": ql.Actual365Fixed(),
    "30/360": ql.Thirty360(ql.Thirty360.BondBasis),
    "30/360 US": ql.Thirty360(ql.Thirty360.USA),
    "30E/360": ql.Thirty360(ql.Thirty360.European),
}
LEVELS = {
    **{f"rate/USD/{tenor}": rate for tenor, rate in {"3M": 0.043, "2Y": 0.038, "10Y": 0.042}.items()},
    **{f"rate/EUR/{tenor}": rate for tenor, rate in {"1M": -0.004, "3Y": 0.011, "20Y": 0.026}.items()},
    **{f"rate/TERM/{tenor}": rate for tenor, rate in {"6M": 0.046, "5Y": 0.041, "15Y": 0.047}.items()},
    **{f"rate/NIGHT/{tenor}": rate for tenor, rate in {"1W": -0.002, "1Y": 0.004, "7Y": 0.02}.items()},
    "spread/BBB/1Y": 0.01,
    "spread/BBB/10Y": 0.018,
    "fx/EURUSD": 1.17,
}
FACTORS = [
    *(f"rate/{name}/{tenor}" for name in ("USD", "EUR", "TERM", "NIGHT") for tenor in ("6M", "4Y", "12Y")),
    "spread/BBB",
    "fx/EURUSD",
]
HISTORY = pd.date_range(end=TODAY - datetime.timedelta(1), periods=900)
PAST_RATES = {
    name: level + np.random.default_rng(seed).normal(0, 0.002, len(HISTORY))
    for seed, (name, level) in enumerate({"TERM": 0.045, "NIGHT": 0.001}.items())
}
FIXINGS = pd.concat(
    [pd.DataFrame({"index": name, "date": HISTORY, "value": rates}) for name, rates in PAST_RATES.items()],
    ignore_index=True,
)
_QL_HISTORY = [ql_date(date) for date in HISTORY]


def pick(random, options):
    options = list(options)
    return options[random.integers(len(options))]


def random_date(random, earliest, latest):
    """Days from today. Half are at or near a month's end, where schedules go wrong."""
    date = ql_date(TODAY) + int(random.integers(earliest, latest))
    return (ql.Date.endOfMonth(date) - pick(random, [0, 0, 1, 2]) if random.random() < 0.5 else date).ISO()


def months_before(date, months):
    date = ql_date(date)
    return ql.NullCalendar().advance(date, -months, ql.Months, ql.Unadjusted, True).ISO()


class Periods:
    """The accrual dates, payment dates and day count of a row that states its conventions."""

    def __init__(self, row):
        self.calendar, roll = CALENDARS[row.get("calendar", "")], ROLLS[row.get("roll", "unadjusted")]
        accrual_roll = roll if row.get("accrual_dates") == "adjusted" else ql.Unadjusted
        self.roll, months = roll, 12 // row["frequency"]
        maturity = ql_date(row["maturity"])
        first, last = (
            ql_date(row[term]) if term in row else ql.Date()
            for term in ("first_coupon_date", "last_coupon_date")
        )
        anchor = last or maturity

        def dates(start, end, *stubs):
            tenor, rule = ql.Period(months, ql.Months), ql.DateGeneration.Backward
            unadjusted = ql.Schedule(
                start, end, tenor, ql.NullCalendar(), ql.Unadjusted, ql.Unadjusted, rule, True, *stubs
            )
            return list(unadjusted)

        start = ql_date(row.get("start_date", "2020-01-01"))
        self.unadjusted = dates(start, maturity, first, last)
        self.accrual = [self.calendar.adjust(date, accrual_roll) for date in self.unadjusted]
        lag = row.get("payment_lag", 0)
        self.payment = [self.calendar.advance(end, lag, ql.Days, roll) for end in self.accrual[1:]]
        self.day_count = DAY_COUNTS[row["day_count"]]
        if self.day_count is None:
            later = [ql_date(months_before(anchor.ISO(), -months * count)) for count in range(1, 7)]
            regular = dates(start - ql.Period(2, ql.Years), anchor)[1:] + later
            regular = [self.calendar.adjust(date, accrual_roll) for date in regular]
            notional = ql.Schedule(
                regular, ql.NullCalendar(), ql.Unadjusted, ql.Unadjusted, ql.Period(months, ql.Months),
                ql.DateGeneration.Backward, False, [True] * (len(regular) - 1),
            )  # fmt: skip
            self.day_count = ql.ActualActual(ql.ActualActual.ISMA, notional)

    def __iter__(self):
        """Each period's unadjusted start, accrual start, accrual end and payment date."""
        for number, (start, end) in enumerate(pairwise(self.accrual)):
            yield self.unadjusted[number], start, end, self.payment[number]


def stepped(steps, row, name, date, initial):
    values = [
        step[name]
        for step in steps
        if step["id"] == row["id"] and name in step and ql_date(step["date"]) <= date
    ]
    return values[-1] if values else initial


class FloatingCoupons:
    """Makes a row's coupons on a QuantLib index, which has the past fixings and follows `curve`."""

    def __init__(self, row):
        self.row, self.curve = row, ql.RelinkableYieldTermStructureHandle()
        calendar, tenor = (
            CALENDARS[row.get("fixing_calendar", row.get("calendar", ""))],
            row.get("index_tenor"),
        )
        day_count = DAY_COUNTS[
            row.get("index_day_count", "ACT/365F" if row["day_count"] == "ACT/365F" else "ACT/360")
        ]
        self.lag = row.get("fixing_lag", 0 if tenor == "ON" else 2)
        name, currency = f"{row['index']} {calendar.name()}", ql.USDCurrency()
        if tenor == "ON":
            self.index = ql.OvernightIndex(name, 0, currency, calendar, day_count, self.curve)
        else:
            period, spot = ql.Period(tenor or "3M"), row.get("index_lag", self.lag)
            self.index = ql.IborIndex(
                name, period, spot, currency, calendar, ql.ModifiedFollowing, True, day_count, self.curve
            )
        if not self.index.hasHistoricalFixing(calendar.adjust(_QL_HISTORY[0])):
            for date, rate in zip(_QL_HISTORY, PAST_RATES[row["index"]], strict=True):
                if calendar.isBusinessDay(date):
                    self.index.addFixing(date, float(rate))
        indexed = tenor is not None
        self.pricer = ql.BlackIborCouponPricer(
            ql.OptionletVolatilityStructureHandle(),
            ql.BlackIborCouponPricer.Black76,
            ql.QuoteHandle(ql.SimpleQuote(1.0)),
            indexed,
        )

    def __call__(self, payment, notional, start, end, margin, day_count, ex_date):
        common = {"spread": margin, "dayCounter": day_count, "exCouponDate": ex_date}
        if self.row.get("index_tenor") == "ON":
            shifts, is_simple = (
                self.row.get("observation_shift") != "no",
                self.row.get("averaging") == "simple",
            )
            common |= {"lookbackDays": self.lag, "applyObservationShift": shifts} if self.lag else {}
            common |= {"lockoutDays": self.row.get("lockout_days", 0)}
            if is_simple and not self.lag and not common["lockoutDays"]:  # QuantLib refuses the others
                common |= {"averagingMethod": ql.RateAveraging.Simple}
            is_plain = shifts and not is_simple and not common["lockoutDays"]
            return ql.OvernightIndexedCoupon(
                payment, notional, start, end, self.index, telescopicValueDates=is_plain, **common
            )
        coupon = ql.IborCoupon(payment, notional, start, end, self.lag, self.index, **common)
        coupon.setPricer(self.pricer)
        return coupon


def coupons_of(row, steps, rate_name, floating=None):
    """The coupons on a notional of 100, from shortly before today."""
    periods, coupons = Periods(row), []
    for unadjusted, start, end, payment in periods:
        if payment < ql_date(TODAY) - 40 or start == end:
            continue
        notional = 100 * stepped(steps, row, "outstanding", unadjusted, 1.0)
        rate = stepped(steps, row, rate_name, unadjusted, row.get(rate_name, 0.0))
        ex_days = row.get("ex_dividend_days", 0)
        ex_date = periods.calendar.advance(payment, -ex_days, ql.Days) if ex_days else ql.Date()
        if floating:
            coupons.append(floating(payment, notional, start, end, rate, periods.day_count, ex_date))
        else:
            coupons.append(
                ql.FixedRateCoupon(
                    payment, notional, rate, periods.day_count, start, end, start, end, ex_date
                )
            )
    return coupons


def present_value(flows, curve):
    """The value of the flows after today, and their gross size."""
    today = ql_date(TODAY)
    gross = sum(abs(flow.amount()) * curve.discount(flow.date()) for flow in flows if flow.date() > today)
    return ql.CashFlows.npv(flows, curve, False, today, today), gross


class QuantLibBond:
    """A fixed or floating bond's row. A price is turned into a spread by QuantLib."""

    def __init__(self, row, steps=()):
        base = Scenario(LEVELS, {})
        self.row, self.spread = row, row.get("spread", 0.0)
        self.floating = FloatingCoupons(row) if "index" in row else None
        coupons = coupons_of(row, steps, "margin" if self.floating else "coupon", self.floating)
        self.bond = ql.Bond(
            row.get("settlement_days", 0), CALENDARS[row.get("calendar", "")], ql.Date(), coupons
        )
        self.settlement = self.bond.settlementDate() if row.get("settlement_days") else base.today
        curve = self._curve(base)
        # Bond.accruedAmount counts one coupon alone, but under a payment lag two can be accruing.
        unpaid = [coupon for coupon in coupons if coupon.date() > self.settlement]
        self.accrued = 100 * sum(c.accruedAmount(self.settlement) for c in unpaid) / unpaid[0].nominal()
        if "price" in row:
            price = ql.BondPrice(row["price"] + self.accrued, ql.BondPrice.Dirty)
            self.spread = ql.BondFunctions.zSpread(
                self.bond, price, curve.currentLink(), ql.Continuous, ql.Annual, self.settlement, 1e-14
            )

    def _curve(self, scenario):
        if self.floating:
            self.floating.curve.linkTo(scenario.curve(f"rate/{self.row['index']}").currentLink())
        names = [f"rate/{self.row['currency']}", *(["spread/BBB"] if "spread_curve" in self.row else [])]
        return scenario.curve(*names, spread=self.spread)

    def value(self, scenario):
        scale = self.row["quantity"] / 100 * scenario.fx(self.row["currency"])
        value, gross = present_value(self.bond.cashflows(), self._curve(scenario))
        return scale * value, abs(scale) * gross


def random_holding(random, number, kind):
    row = {
        "id": f"T{number}",
        "type": kind,
        "currency": pick(random, ["USD", "EUR"]),
        "quantity": pick(random, [1, -1]) * random.uniform(1e5, 1e7),
    }
    return row | pick(random, [{}, {"spread_curve": "BBB"}])


def random_dates(random, frequency, longest=12):
    """A start and a maturity, with short or long stubs at either end, or none."""
    months, anchor = 12 // frequency, random_date(random, 1200, 365 * longest)
    dates = {"maturity": anchor}
    if random.random() < 0.4:
        maturity = ql_date(anchor) + int(random.integers(8, 55 * months))
        dates = {"last_coupon_date": anchor, "maturity": maturity.ISO()}
    ahead = (ql_date(anchor) - ql_date(TODAY)) * 12 // (365 * months)
    first = months_before(anchor, months * (ahead + pick(random, [-1, 0, 0, 0, 1, 2])))
    dates["start_date"] = (ql_date(first) - int(random.integers(8, 55 * months))).ISO()
    return dates | pick(random, [{}, {"first_coupon_date": first}])


def random_steps(random, row, name, months):
    """Three changes on coupon dates, which may be past."""
    anchor, steps = row.get("last_coupon_date", row["maturity"]), []
    earliest = row.get("first_coupon_date", row["start_date"])
    dates = [
        date
        for count in range(1, 150 // months)
        if (date := months_before(anchor, months * count)) > earliest
    ]
    for date, outstanding in zip(
        sorted(random.choice(dates, min(3, len(dates)), replace=False)), (0.9, 0.6, 0.25), strict=False
    ):
        change = pick(random, [{"outstanding": outstanding}, {name: random.uniform(0, 0.07)}])
        steps.append({"id": row["id"], "date": str(date), **change})
    return steps


def noted(engine, name):
    """A figure that `explain` shows, by id."""
    ((instrument, values),) = engine._portfolio.notes[name]
    return pd.Series(values, engine.base_values.index[instrument])


def random_index(random, calendar):
    """A floating leg's conventions: a forward over its accrual periods, a term index, or an overnight one."""
    terms = {"frequency": pick(random, [1, 2, 4, 4, 12]), "day_count": pick(random, ["ACT/360", "ACT/365F"])}
    own_tenor = {
        "index": "TERM",
        "index_tenor": pick(random, ["1M", "3M", "6M", "12M"]),
        "fixing_lag": pick(random, [0, 2]),
        "index_lag": pick(random, [0, 2]),
        "fixing_calendar": pick(random, [calendar, "UK"]),
        "day_count": pick(random, ["ACT/360", "30/360"]),
        "index_day_count": pick(random, ["ACT/360", "ACT/365F"]),
    }
    overnight = {"index": "NIGHT", "index_tenor": "ON", "payment_lag": pick(random, [0, 2])}
    return terms | pick(random, [{"index": "TERM"}, own_tenor, overnight, overnight | {"fixing_lag": 5}])
