import os
import subprocess
import sys

import numpy as np
import pytest
import QuantLib as ql

from riskcl.market import calendars
from riskcl.market.calendars import Calendars, business_calendar, roll_codes
from riskcl.market.dates import DAY
from tests.instruments.rates_oracle import CALENDARS, ROLLS


def test_rolls_and_offsets_on_mixed_calendars_match_quantlib():
    random = np.random.default_rng(1)
    names, rolls = (random.choice(np.array(list(options), object), 3000) for options in (CALENDARS, ROLLS))
    dates = np.datetime64("1999-01-01") + random.integers(0, 30_000, 3000) * DAY
    days = random.integers(-7, 8, 3000)
    mixed = Calendars.of(names)
    found = zip(mixed.roll(dates, roll_codes(rolls)), mixed.advance(dates, days), strict=True)
    for name, roll, date, count, (rolled, moved) in zip(names, rolls, dates, days, found, strict=True):
        calendar, date = CALENDARS[name], ql.DateParser.parseISO(str(date))
        assert str(rolled) == calendar.adjust(date, ROLLS[roll]).ISO()
        assert str(moved) == calendar.advance(date, int(count), ql.Days, ql.Unadjusted).ISO()


@pytest.mark.parametrize("roll", calendars.ROLLS[1:])
def test_dates_of_any_year_move_as_in_numpy(roll):
    random = np.random.default_rng(2)
    edges = np.array(
        ["0001-06-01", "1969-10-01", "1970-01-01", "2151-01-01", "2151-09-01", "9999-12-31"], "M8[D]"
    )
    dates = np.append(edges[:, None] + np.arange(-200, 200) * DAY, np.datetime64("NaT", "D"))
    days, calendar = random.integers(1, 9, len(dates)), business_calendar("UK")
    own = Calendars(("JP", "UK"), np.ones(len(dates), np.int32))
    for found, steps, rule in (
        (own.roll(dates, calendars.ROLLS.index(roll)), 0, roll.replace("_", "")),
        (own.advance(dates, days), days, "preceding"),
        (own.advance(dates, -days), -days, "following"),
    ):
        np.testing.assert_array_equal(found, np.busday_offset(dates, steps, rule, busdaycal=calendar))


def test_holidays_are_kept_between_runs_but_not_those_that_a_program_adds(tmp_path):
    script = """
import sys, riskcl.instruments
from riskcl.market.calendars import CALENDARS, business_calendar
if sys.argv[1:]:
    import QuantLib as ql
    ql.TARGET().addHoliday(ql.Date(2, 7, 2025))
business_calendar("UK")
print("QuantLib" in sys.modules)
print([business_calendar(name).holidays.astype(int).tolist() for name in CALENDARS])
"""

    def run(*arguments):
        settings = {**os.environ, "RISKCL_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", script, *arguments], env=settings).splitlines()

    added, first, later = run("add"), run(), run()
    assert (first[0], later[0]) == (b"True", b"False")
    expected = [business_calendar(name).holidays.astype(int).tolist() for name in calendars.CALENDARS]
    assert first[1] == later[1] == str(expected).encode() != added[1]


def test_every_calendar_has_its_own_holidays():
    holidays = {business_calendar(name).holidays.tobytes() for name in calendars.CALENDARS}
    assert len(holidays) == len(calendars.CALENDARS)


def test_names_take_any_case_and_a_typo_gets_a_suggestion():
    independence_day, boxing_day = "2025-07-04", "2025-12-26"
    assert not np.is_busday([independence_day, boxing_day], busdaycal=business_calendar("us + Target")).any()
    with pytest.raises(ValueError, match="did you mean 'TARGET'"):
        business_calendar("US+TARGT")


def test_a_plain_bond_does_not_import_the_slow_libraries():
    script = """
import sys, numpy as np, pandas as pd
from riskcl.errors import Faults
from riskcl.instruments.portfolio import Holdings, resolve_portfolio
from riskcl.io.tables.reading import frame_table
from riskcl.market.quoting.quotes import build_market
table = lambda **cells: frame_table(pd.DataFrame([cells]), "table", Faults())
market = build_market(table(factor="rate/USD", value=0.04), np.datetime64("2025-06-30"))
bonds = table(id="B", type="bond", quantity=100, maturity="2030-01-15", coupon=0.04, price=99)
assert resolve_portfolio(Holdings([bonds]), market, "USD").book.base_values()[0] > 99
print(sorted({"QuantLib", "scipy"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
