"""Tables as the commands print them."""

import sys

import click
import pandas as pd
import pytest

from riskcl.cli.output import print_table


@pytest.mark.parametrize("zero", [-0.0, -0.001])
def test_columns_line_up_whatever_the_width_of_a_label(capsys, zero):
    labels = pd.Index(["東京", "Zu\u0308rich"], name="desk")
    print_table(pd.DataFrame({"VaR": [1234.5, zero], "n": [1, 20]}, labels), "Title")
    assert capsys.readouterr().out.splitlines() == [
        "Title",
        "desk          VaR    n",
        "──────────────────────",
        "東京     1,234.50    1",
        "Zu\u0308rich       0.00   20",
    ]


def test_a_terminal_gets_a_wide_table_in_panels(capsys, monkeypatch):
    frame = pd.DataFrame([[1.0, 2.0, 3.0]], pd.Index(["rate/USD"], name="factor"), ["Life", "Bank", "Fund"])
    monkeypatch.setenv("COLUMNS", "22")
    print_table(frame)
    assert capsys.readouterr().out.splitlines()[2] == "rate/USD   1.00   2.00   3.00"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(frame)
    lines = click.unstyle(capsys.readouterr().out).splitlines()
    assert lines[::2] == [
        "factor     Life   Bank",
        "rate/USD   1.00   2.00",
        "factor     Fund",
        "rate/USD   3.00",
    ]
