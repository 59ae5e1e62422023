import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

from riskcl.market.daycount import BY_PERIOD, DAY_COUNTS, day_count_codes, year_fractions
from tests.instruments import rates_oracle


def fractions(name, start, end):
    start, end = (np.array(dates, "datetime64[D]") for dates in (start, end))
    return year_fractions(day_count_codes([name] * len(start)), start, end)


@pytest.mark.parametrize("name", [name for name in DAY_COUNTS if name not in BY_PERIOD])
def test_random_periods_match_quantlib(name):
    random = np.random.default_rng(1)
    start, end = np.sort(
        [[rates_oracle.random_date(random, -900, 1200) for _ in range(1000)] for _ in range(2)], axis=0
    )
    expected = [
        rates_oracle.DAY_COUNTS[name].yearFraction(*map(ql.DateParser.parseISO, dates))
        for dates in zip(start.tolist(), end.tolist(), strict=True)
    ]
    np.testing.assert_allclose(fractions(name, start, end), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("name", "published", "count"),
    [("30/360", "30/360 Bond Basis", 27), ("30E/360", "30E/360 Eurobond Basis", 33)],
)
def test_isdas_30_360_examples(shared, name, published, count):
    cases = pd.read_csv(shared / "data/reference/daycount_30360.csv")
    cases = cases[cases.convention == published]
    assert len(cases) == count
    np.testing.assert_allclose(360 * fractions(name, cases.start, cases.end), cases.days, atol=1e-11)


def test_published_actual_actual_examples(shared):
    cases = pd.read_csv(shared / "data/reference/daycount_actact.csv").query("convention == 'ACT/ACT ISDA'")
    assert len(cases) == 7
    np.testing.assert_allclose(
        fractions("ACT/ACT ISDA", cases.start, cases.end), cases.year_fraction, atol=1e-12
    )
