"""What-ifs, and differences between runs."""

import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl.instruments import product
from tests import analysis_jobs as jobs
from tests.analysis_jobs import ESCAPE, TRADES

NEW = pd.DataFrame(
    [
        {"id": "001", "type": "bond", "book": "Rates", "quantity": 5e5, "maturity": "2031-06-30"},
        {"id": "nikkei", "type": "spot", "book": "Asia", "quantity": 900, "underlying": "NKY"},
        {"id": "flows", "type": "cashflows", "book": "Rates", "quantity": 2, "spread_curve": "BBB"},
    ]
)
FLOWS = pd.DataFrame({"id": "flows", "time": [1, 7.5], "amount": [1e5, -3e5]})
REMOVED = ["001", ESCAPE]
PLUGIN = """
from riskcl.extend import register_product
from riskcl.instruments.products.cash import Cash

@register_product
class Till(Cash):
    name = "till"
"""


@pytest.fixture(scope="module")
def changed(tmp_path_factory, threads):
    trades = pd.concat([TRADES[~TRADES["id"].isin(REMOVED)], NEW])
    head = jobs.HEAD.replace("[market]", 'cashflows = "flows.csv"\n[market]')
    files = {"flows.csv": FLOWS.to_csv(index=False)}
    with riskcl.run(
        jobs.write(tmp_path_factory.mktemp("job"), jobs.FROM_FILE, trades, head, **files), client=threads
    ) as results:
        yield results


def test_a_what_if_gives_the_figures_of_a_new_run(plain, changed):
    figures, rerun = plain.what_if(NEW, REMOVED, cashflows=FLOWS), changed.summary().stack()
    assert figures["after"][rerun.index].to_numpy() == pytest.approx(rerun.to_numpy(), abs=15)
    assert figures.loc["total", "before"].tolist() == plain.summary().loc["total"].tolist()
    assert set(figures.loc["Asia", "status"]) == {"added"}
    assert not figures.loc["<b>/EUR", "after"].any()
    assert not figures.loc["=1+1", "change"].any()


def test_an_opposite_trade_is_a_removal(drawn, stressed):
    for results in (drawn, stressed):
        hedged = results.what_if(TRADES.iloc[[3]].assign(id="hedge", quantity=-80))
        assert hedged["after"].to_numpy() == pytest.approx(results.what_if(remove="put")["after"].to_numpy())
        assert hedged.loc["total", "change"].all()
    assert not drawn.what_if(remove=TRADES["id"])["after"].any()


def test_an_added_trade_needs_no_labels_and_may_warn(plain):
    figures = plain.what_if(
        pd.DataFrame([{"id": "x", "type": "bond", "quantity": 1, "maturity": "2021-01-01"}])
    )
    assert "(none)/USD" in figures.index and "matured" in figures.attrs["warnings"][0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"underlying": "GOLD"}, "no column shocks spot/GOLD, on which x depend"),
        ({"underlying": "SPZ"}, "SPZ"),
        ({"underlying": "SPX", "id": "put"}, "is in the run already"),
        ({"underlying": "SPX", "bok": "Rates"}, "'bok': is not a term"),
    ],
)
def test_no_added_risk_goes_missing(plain, row, message):
    with pytest.raises(riskcl.InputError, match=message):
        plain.what_if(pd.DataFrame([{"id": "x", "type": "spot", "quantity": 1, **row}]))


def test_the_runs_fixings_and_plugins_serve_added_trades(tmp_path, monkeypatch):
    built_in = dict(product.products())
    monkeypatch.setattr(product, "_PRODUCTS", dict(built_in))
    note = {"type": "floating_rate_note", "quantity": 1e6, "maturity": "2028-05-15", "frequency": 4}
    note |= {"index": "USD-3M", "projection_curve": "USD"}
    trades = pd.DataFrame([{"id": "a", **note}, {"id": "b", "type": "till", "quantity": 5}]).assign(
        book="B", desk="D"
    )
    head = jobs.HEAD.replace("[market]", 'fixings = "fixings.csv"\nplugins = ["till.py"]\n[market]')
    head = head.replace("[market]", 'ignore_columns = ["*", "note*"]\n[market]')
    fixings = pd.DataFrame(
        {"index": "USD-3M", "date": pd.date_range("2025-05-01", "2025-06-30"), "value": 0.05}
    )
    files = {"fixings.csv": fixings.to_csv(index=False), "till.py": PLUGIN}
    with riskcl.run(jobs.write(tmp_path, jobs.FROM_FILE, trades, head, **files)) as results:
        monkeypatch.setattr(product, "_PRODUCTS", built_in)
        total = results.what_if(trades.assign(id=["c", "d"])).loc["total"]
        assert total["after"].to_numpy() == pytest.approx(2 * total["before"].to_numpy())
        with pytest.raises(riskcl.InputError, match="'ccy': is not a term") as refused:
            results.what_if(trades.assign(id=["c", "d"], ccy="EUR", notes="new"))
        assert "'notes'" not in str(refused.value)
        (tmp_path / "fixings.csv").write_text(fixings.assign(value=0.09).to_csv(index=False))
        with pytest.raises(riskcl.InputError, match=r"fixings\.csv has changed"):
            results.what_if(trades.assign(id=["c", "d"]))
        assert results.what_if(trades.assign(id=["c", "d"]), fixings=fixings).loc["total"].equals(total)


def test_the_whatif_command(plain, changed, command, tmp_path):
    NEW.to_csv(tmp_path / "new.csv", index=False)
    FLOWS.to_csv(tmp_path / "flows.csv", index=False)
    arguments = ["whatif", plain.path, "--add", tmp_path / "new.csv", "--remove", "001", "--remove", ESCAPE]
    lines = command(*arguments, "--with", f"cashflows={tmp_path / 'flows.csv'}", "--json")
    assert lines[-1]["after"] == pytest.approx(changed.expected_shortfall[1], abs=15)
    assert "KEY=FILE" in command(*arguments, "--with", "flows.csv", status=2)
    assert "nothing would change" in command("whatif", plain.path, status=2)


def test_a_diff_accounts_for_the_whole_move(plain, changed):
    moved = plain.diff(changed)
    total = moved.groups.loc["total", "change"]
    assert total["VaR 99%"] == changed.value_at_risk[1] - plain.value_at_risk[1]
    summed = moved.instruments["change"].groupby("measure", sort=False).sum()
    assert summed.to_numpy() == pytest.approx(total.to_numpy(), rel=1e-9)
    status = moved.instruments["status"].groupby("instrument").first()
    assert status[["001", ESCAPE, "nikkei"]].tolist() == ["kept", "removed", "added"]
    assert set(moved.groups.loc["<b>/EUR", "status"]) == {"removed"}
    assert set(moved.inputs.index) == {"file portfolio.csv", "file flows.csv", "config portfolio.cashflows"}


def test_the_diff_command(plain, changed, stressed, command):
    printed = command("diff", plain.path, changed.path)
    assert "5 kept, 2 added, 1 removed" in printed and "\x1b" not in printed
    few = command("diff", plain.path, changed.path, "--top", 1)
    groups = few.partition("groups that moved")[2].partition("Instruments:")[0].splitlines()[3:-2]
    assert len({line.split()[0] for line in groups}) == 2 and "that moved less; --top prints more" in few
    assert not [
        line for line in printed.splitlines() if line.split()[-1:] == ["0.00"] and "total" not in line
    ]
    assert "the same inputs" in command("diff", plain.path, plain.path)
    same = command("diff", stressed.path, stressed.path, "--json")
    assert len(same["instruments"]) == 3 * len(TRADES) and not np.any(
        [row["change"] for row in same["groups"]]
    )
    assert "cannot be compared" in command("diff", plain.path, stressed.path, status=2)
