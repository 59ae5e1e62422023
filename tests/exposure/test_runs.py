"""Bad input, resuming, and failing workers."""

import shutil

import pandas as pd
import pytest

import riskcl
from riskcl.config.root import load_config
from riskcl.examples.write import write_example
from riskcl.exposure.check import check_path_job
from riskcl.exposure.problem import GroupValues
from riskcl.scheduler.cluster import processes
from riskcl.scheduler.cluster.child import Child
from tests.exposure.jobs import CORRELATIONS, NETTING, SWAP, drawn, write_job
from tests.jobs import assert_same_bits
from tests.scheduler.runs import cli_losing_a_worker, wait_until

TRADE, SETS = SWAP | {"id": "S", "netting_set": "E"}, NETTING.iloc[:1]
PATHS = pd.DataFrame(
    {"scenario": [1, 1, 2, 2], "date": ["2026-01-05", "2027-01-05"] * 2, "rate/USD": 0.01, "rate/TERM": 0.01}
)
FROM_FILE = '[scenarios]\nfile = "paths.csv"\n'
PLUGIN = """
import os, time
from pathlib import Path
import numpy as np
from riskcl.extend import Number, Product, add_payments, register_product

@register_product
class Annuity(Product):
    name = "annuity"
    columns = {"years": Number(required=True)}

    def resolve(self, trades):
        trap = Path(__file__).with_name("trap")
        while trap.with_suffix(".hold").exists():
            time.sleep(0.01)
        if trades.is_on_paths and trap.exists():
            trap.rename(trap.with_suffix(".hold"))
            os._exit(1)
        each = np.arange(len(trades))
        add_payments(trades, each, trades["years"], trades["quantity"], trades.discounting())
"""


def twisted(*cells):
    table = CORRELATIONS.copy()
    for row, column, value in cells:
        table.iloc[row, column + 1] = value
    return {"correlations": table}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"trades": [TRADE | {"netting_set": ""}]}, r"row 2 \(id S\), column 'netting_set'.*is empty"),
        ({"trades": [TRADE | {"netting_set": "F"}]}, "'F' is not a netting set of"),
        ({"netting": SETS.assign(counterparty="ACMY")}, r"row 2.*unknown counterparty.*hazard/ACMY.*'ACME'"),
        ({"netting": SETS.assign(recovery=40)}, "write it like 0.4"),
        ({"netting": pd.concat([SETS, SETS])}, "row 3.*is repeated"),
        ({"netting": SETS.assign(treshold=0).drop(columns="threshold")}, "did you mean 'threshold'"),
        ({"sections": drawn(9).replace('follows = "rate/USD"', "")}, "no model for rate/TERM, which S needs"),
        (
            {
                "sections": drawn(
                    9, models={"rate/TERM": 'model = "hull_white", reversion = 0, volatility = 0'}
                )
            },
            "not the curve of a currency",
        ),
        (
            {"sections": drawn(9, models={"fx/USDEUR": 'model = "lognormal", volatility = 0.1'})},
            "fixed already",
        ),
        (
            {
                "sections": drawn(
                    9, models={"rate/USD": 'model = "hull_white", reversion = 0, volatility = 1'}
                )
            },
            "100bp",
        ),
        ({"sections": drawn(9, '["1Y", "6M"]')}, "out of order: 6M is not after 1Y"),
        ({"sections": drawn(9, '["2020-01-01"]')}, "before the valuation date"),
        ({"sections": drawn(9, "[]")}, "give from 1 to 5,000 dates"),
        ({"sections": FROM_FILE + 'source = "paths"\n', "paths": PATHS}, 'write source = "file"'),
        ({"sections": drawn(9) + '[horizon]\nperiod = "1Y"\n'}, r"\[horizon\] has no meaning"),
        ({"sections": '[scenarios]\nsource = "historical"\n'}, r"\[exposure\] needs paths"),
        (twisted((0, 1, 0.9)), "is symmetric"),
        (twisted((0, 0, 2)), "1 on the diagonal"),
        (twisted((0, 1, 0.99), (1, 0, 0.99)), "not a correlation matrix"),
        (
            {
                "trades": [
                    {"id": "P", "type": "table", "quantity": 1, "netting_set": "E", "factor": "spot/SAP"}
                ],
                "tables": {"id": "P", "shock": [-1, 1], "value": [0, 1]},
            },
            "table cannot age.*: P",
        ),
        ({"sections": FROM_FILE, "paths": PATHS.iloc[[1, 0, 2, 3]]}, "row 3.*out of order"),
        ({"sections": FROM_FILE, "paths": PATHS.iloc[:3]}, "path 2 has no row for 2027-01-05"),
        ({"sections": FROM_FILE, "paths": PATHS.assign(deflator=0)}, "is not one over the bank account"),
        ({"sections": FROM_FILE, "paths": PATHS.drop(columns="rate/TERM")}, "no column shocks rate/TERM"),
        ({"sections": FROM_FILE, "paths": PATHS.drop(columns="date")}, "no column 'date'"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, changes, words):
    config = write_job(tmp_path, **{"trades": [TRADE], "sections": drawn(9), "netting": SETS} | changes)
    with pytest.raises(riskcl.InputError, match=words):
        check_path_job(load_config(config))


def test_terms_without_a_threshold_get_a_warning(tmp_path):
    config = write_job(tmp_path, [TRADE], drawn(500), netting=SETS.assign(independent_amount=5))
    [warning] = check_path_job(load_config(config))["warnings"]
    assert "independent_amount" in warning and "no threshold has no collateral" in warning


def test_a_resumed_run_has_the_same_bits(results, config, threads, tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise riskcl.RunError("the power went")

    with monkeypatch.context() as patch:
        patch.setattr(GroupValues, "figures", fail)
        with pytest.raises(riskcl.RunError, match="the power went\nThe finished work is kept"):
            riskcl.run(config, client=threads, output=tmp_path / "r.h5")
    assert not (tmp_path / "r.h5").exists()
    riskcl.run(config, client=threads, output=tmp_path / "r.h5").close()
    assert "Resuming: kept" in capsys.readouterr().err and [path.name for path in tmp_path.iterdir()] == [
        "r.h5"
    ]
    assert_same_bits(tmp_path / "r.h5", results.path)


def test_two_workers_of_which_one_dies_give_the_same_bits(config, trades, threads, tmp_path):
    """The trade that kills it is of a user's type, whose payments age by their times."""
    folder = shutil.copytree(config.parent, tmp_path / "job")
    own = {
        "id": "U",
        "type": "annuity",
        "quantity": 1e6,
        "years": 2,
        "netting_set": "empty",
        "book": "x",
        "desk": "p",
    }
    pd.concat([trades, pd.DataFrame([own])]).to_csv(folder / "portfolio.csv", index=False)
    text = config.read_text().replace("[market]", 'plugins = ["annuity.py"]\n[market]').replace("5000", "300")
    (folder / "job.toml").write_text(text)
    (folder / "annuity.py").write_text(PLUGIN)
    alone = riskcl.run(folder / "job.toml", client=threads, output=folder / "alone.h5")
    assert (alone.expected_exposure[-1] > 9e5).tolist() == [True] * 11 + [False] * 11
    (folder / "trap").touch()
    _, stderr = cli_losing_a_worker(folder / "trap.hold", "run", folder / "job.toml", "--workers", 2)
    assert "died" in stderr
    assert_same_bits(folder / "results.h5", alone.path)


@pytest.mark.parametrize(("workers", "expected"), [(None, 2), (1, 1)])
def test_workers_share_a_gpu_with_room_unless_their_number_is_given(monkeypatch, workers, expected):
    answer = Child.answer
    monkeypatch.setattr(
        Child, "answer", lambda child: (own := answer(child)) and own | {"devices": 1, "room": 2}
    )
    monkeypatch.setattr(processes, "workers_by_cores", lambda worker_bytes: 16)
    with processes.WorkerPool("auto", "single", workers) as pool:
        pool.share_gpus(3, 1e9)
        wait_until(lambda: len(pool._endings) == expected)
        pool.share_gpus(3, 1e9)
        assert pool.size == expected


def test_the_example_is_valid(tmp_path):
    plan = check_path_job(load_config(write_example("exposure", tmp_path, instruments=95)))
    assert (plan["netting_sets"], plan["scenarios"], plan["dates"]) == (10, 20_000, 100)
    assert all("matured" in warning for warning in plan["warnings"])
