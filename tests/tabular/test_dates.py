from itertools import product

import numpy as np
import pyarrow as pa
import pytest

from riskcl.tabular.dates import parse_date, plain_dates, plain_readings, possible_orders

PARTS = ("0", "00", "1", "02", "4", "12", "13", "29", "30", "31", "32")
YEARS = ("00", "23", "24", "69", "70", "99", "0024", "1899", "1900", "2000", "2024", "2100", "9999", "124")
TEXTS = ["/".join(fields) for fields in product(PARTS, PARTS, YEARS)]


@pytest.mark.parametrize("first_year", [None, 1950])
@pytest.mark.parametrize("order", ["dmy", "mdy"])
def test_a_column_of_plain_dates_reads_as_its_cells_do(order, first_year):
    found = plain_dates(pa.array([*TEXTS, "", None, "1/2/2024x"]), order, first_year)
    assert np.isnat(found[-3:]).all() and (~np.isnat(found)).sum() > 100
    for text, date in zip(TEXTS, found.tolist(), strict=False):
        assert date is None or date == parse_date(text, [order], first_year)


def test_plain_dates_allow_the_orders_that_their_cells_do():
    readings = plain_readings(pa.array(TEXTS), None)
    for at, text in enumerate(TEXTS):
        assert {order for order, dates in readings.items() if not np.isnat(dates[at])} == possible_orders(
            text
        )
