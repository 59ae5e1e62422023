"""Tables as the commands print them."""

import pandas as pd

from riskcl.cli.output import print_table


def test_columns_line_up_whatever_the_width_of_a_label(capsys):
    labels = pd.Index(["東京", "Zu\u0308rich"], name="desk")
    print_table(pd.DataFrame({"VaR": [1234.5, -0.0], "n": [1, 20]}, labels), "Title")
    assert capsys.readouterr().out.splitlines() == [
        "Title",
        "desk          VaR    n",
        "──────────────────────",
        "東京     1,234.50    1",
        "Zu\u0308rich       0.00   20",
    ]
