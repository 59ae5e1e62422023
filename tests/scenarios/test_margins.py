import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from riskcl.cli import riskcl as cli
from riskcl.job.scenarios import description, export
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.runtime import runtime_of
from riskcl.kernels.draws import draw_with_copula
from tests.market_jobs import job_of, load, quotes_csv, refusal, write_config
from tests.scenarios.test_loadings import STUDENT, square
from tests.scenarios.test_monte_carlo import random_covariance, values

COUNT = 200_000
DRAWN = '[market]\nfile = "market.csv"\n[scenarios]\nsource = "monte_carlo"\ncount = 5001\nseed = 3\n'
BY_NAME = DRAWN + 'draws = "by_name"\ncovariance = "covariance.csv"\n'
LOADED = BY_NAME + 'loadings = "loadings.csv"\n'
MARGINS = """[scenarios.factors]
"spot/*" = { mean = 0.05, distribution = "student_t", degrees_of_freedom = 4 }
"spread/*" = { shocks = "relative", shift = "50bp" }
"spread/A" = { distribution = "student_t", degrees_of_freedom = 2.5 }
"rate/USD" = { mean = "10bp" }
"rate/*/12m" = { mean = "-20bp", distribution = "student_t", degrees_of_freedom = 30 }
"driver/*" = { quantiles = "lapse.csv" }
"""
COMMON = ["rate/USD/1Y", "rate/USD/5Y", "spot/SPX", "driver/lapse"]
DEVIATIONS = np.array([0.01, 0.008, 0.2, 1])
PROBABILITIES, SHOCKS = [0, 0.001, 0.2, 0.7, 0.999, 1], [-9, -3, -0.5, 0.25, 4, 20]
TABLES = {
    "market": quotes_csv({"rate/USD": 0.03, "spot/SPX": 5000, "spread/A": 0.01}),
    "covariance": square((0.4 + 0.6 * np.eye(4)) * np.outer(DEVIATIONS, DEVIATIONS), COMMON),
    "loadings": "factor,specific,spot/SPX\nspread/A,0.12,-0.8\ndriver/own,2,1\n",
    "lapse": pd.DataFrame({"probability": PROBABILITIES, "shock": SHOCKS})[::-1],
}


def unit_t(degrees, mean, deviation):
    return stats.t(degrees, mean, deviation * (1 - 2 / degrees) ** 0.5)


EMPIRICAL = stats.rv_histogram((np.diff(PROBABILITIES), SHOCKS), density=False)
TARGETS = [
    *(unit_t(30, -0.002, 0.01), stats.norm(0.001, 0.008), unit_t(4, 0.05, 0.2)),
    *(EMPIRICAL, unit_t(2.5, 0, 0.2), EMPIRICAL),
]
LOGS = [2, 4]


def sample(folder, sections, count=COUNT, **tables):
    source = load(folder, sections, **TABLES | tables)[1]
    return pd.DataFrame(values(source.block(0, count)), columns=source.columns)


@pytest.mark.parametrize("copula", ["", STUDENT])
def test_margins_are_scipys_at_the_copulas_probability(tmp_path, copula):
    generator = (source := load(tmp_path, LOADED + copula + MARGINS, **TABLES)[1]).generator
    shocks = values(source.block(0, COUNT)).astype(float)
    assert np.array_equal(values(source.take(np.array([5, 70_001]))), shocks[[5, 70_001]])
    shocks[:, LOGS] = np.log1p(shocks[:, LOGS])
    runtime = runtime_of(choose_devices()[0])
    with runtime.in_use():
        block, variables = draw_with_copula(runtime, source.block(0, COUNT), (5, 4, 3, 2, 1, 0))
        mixing, *units = runtime.download(variables, (7, block.column_stride), np.float32)[:, :COUNT]
    assert generator.margins and (copula or (mixing == 1).all())
    copula_margin, some = stats.t(4) if copula else stats.norm, np.argsort(units[3])[np.r_[:2000, -2000:0]]
    for column, (target, unit) in enumerate(zip(TARGETS, units[::-1], strict=True)):
        assert stats.kstest(shocks[:, column], target.cdf).pvalue > 1e-3
        some = np.union1d(some, [unit.argmin(), unit.argmax()])
        expected = target.ppf(copula_margin.cdf((unit * mixing.astype(float))[some]))
        if column in LOGS:
            expected = np.clip(expected, -np.log(100), np.log(100))
        np.testing.assert_allclose(shocks[some, column], expected, rtol=1e-4, atol=2e-5 * target.std())
    assert shocks[:, 4].max() == pytest.approx(np.log(100)) and "100-fold" in source.notes[0]


def test_quantiles_are_flat_beyond_their_rows(tmp_path):
    shocks = sample(tmp_path, LOADED + MARGINS, lapse="probability,shock\n10%,-1\n0.3,2\n")["driver/lapse"]
    assert (shocks.min(), shocks.max()) == (-1, 2)
    assert abs((shocks == -1).mean() - 0.1) < 4 * (0.09 / COUNT) ** 0.5
    assert abs((shocks == 2).mean() - 0.7) < 4 * (0.21 / COUNT) ** 0.5


@pytest.mark.parametrize("rank", [12, 3])
def test_draws_by_name(tmp_path, rank):
    names, covariance = np.array([f"driver/{n}" for n in range(9)]), random_covariance(9, rank)
    deviations = np.sqrt(np.diag(covariance))
    rows = ["driver/x,1,0.3,0.2,0.1\n", "driver/y,2,,1,\n"]

    def drawn(matrix, factors, rows=rows, count=2000):
        loadings = "factor,specific,driver/1,driver/7,driver/4\n" + "".join(rows)
        return sample(tmp_path, LOADED, count, covariance=square(matrix, factors), loadings=loadings)

    many = drawn(covariance, names, count=COUNT).astype(float)
    error = (many[names].cov().to_numpy() - covariance) / np.outer(deviations, deviations)
    assert np.abs(error).max() < 4 * (2 / COUNT) ** 0.5
    assert stats.kstest(many["driver/y"] - many["driver/7"], stats.norm(0, 2).cdf).pvalue > 1e-3
    first, order = many[:2000], np.random.default_rng(1).permutation(9)
    assert (drawn(covariance[order][:, order], names[order], rows[::-1])[first.columns] == first).all(
        axis=None
    )

    def largest_change(other):
        return ((other[first.columns] - first).abs().max() / first.std()).max()

    wider = np.pad(covariance, (1, 0)) + np.diag(np.eye(10)[0])
    assert largest_change(drawn(wider, ["driver/3a", *names], ["driver/new,1,,,\n", *rows])) < 2e-6
    # A singular matrix's root moves by the square root of the change.
    nudged = covariance + 1e-6 * np.diag(deviations**2 * np.arange(9) / 9)
    assert 0 < largest_change(drawn(nudged, names)) < (1e-4 if rank == 12 else 1e-2)


def test_a_name_draws_alike_in_any_spelling(tmp_path):
    one, other = (
        sample(tmp_path, BY_NAME, 100, covariance=square([[1e-4]], [name])).to_numpy()
        for name in ("rate/USD/1Y", "Rate/USD/12m")
    )
    assert one.std() > 0 and np.array_equal(one, other)


@pytest.mark.parametrize(
    ("entry", "lapse", "words"),
    [
        ("", "0.1,-1\n0.5,2\n0.9,1\n", "row 4, column 'shock': '1' is below 2"),
        ("", "5,-1\n95,1\n", "is not from 0 to 1"),
        ("", "0.5,-1\n0.5,1\n", "is repeated"),
        ("", "0.5,\n", "is empty"),
        ('"spot/SPX".quantiles = "lapse.csv"', "0.1,-30\n", "would make a price negative"),
        ('"spot/SPX" = { quantiles = "lapse.csv", mean = 0 }', "", "remove mean"),
        ('"spot/SPX".distribution = "student_t"', "", "go together"),
        ('"spot/SPX" = { distribution = "student_t", degrees_of_freedom = 2 }', "", "must be above 2"),
        ('"spot/SPY".mean = 0.1', "", "did you mean 'spot/SPX'"),
        ('"rate/USD/7Y".mean = 0.001', "", "matches no factor"),
        ('"rate/USD/5Y".shocks = "relative"', "", "is for a whole name"),
        ('"spot/SPX".shift = 0.01', "", "shift needs"),
        ('"spot/SPX" = { shocks = "relative", shift = 0.01 }', "", "takes no shift"),
        ('"driver/own".shocks = "relative"', "", "is a driver"),
    ],
)
def test_bad_margins_are_refused(tmp_path, entry, lapse, words):
    tables = TABLES | ({"lapse": "probability,shock\n" + lapse} if lapse else {})
    assert words in refusal(tmp_path, LOADED + MARGINS + entry, **tables)


def test_quantiles_need_a_variance(tmp_path):
    tables = TABLES | {"loadings": "factor,specific\nspread/A,0.1\ndriver/own,0\n"}
    assert "driver/own has quantiles but no variance" in refusal(tmp_path, LOADED + MARGINS, **tables)


def test_margins_in_percent_get_a_warning(tmp_path):
    assert job_of(write_config(tmp_path, LOADED + MARGINS, **TABLES)).warnings == []
    entries = '"spot/SPX".mean = 5\n"rate/USD/5Y".quantiles = "lapse.csv"\n'
    deviation, *means = job_of(write_config(tmp_path, LOADED + MARGINS + entries, **TABLES)).warnings
    assert "lapse.csv: rate/USD/5Y is drawn with a standard deviation" in deviation
    assert "spot/SPX is drawn with a mean of up to 500.0%" in means[-1]


def test_describe(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_BLOCK_CELLS", 6000)
    monkeypatch.setattr(description, "_LEAST_ROOM", 300)
    monkeypatch.setattr(description, "_HELD_CELLS", 1500)
    shocks = sample(tmp_path, LOADED + MARGINS, 5001).to_numpy(float, copy=True)
    arguments = ["scenarios", str(tmp_path / "job.toml"), "--describe"]
    assert "student_t(2.5)" in CliRunner().invoke(cli, arguments).output
    table = pd.DataFrame(json.loads(CliRunner().invoke(cli, [*arguments, "--json"]).output)["description"])
    assert np.array_equal(table[["low", "high"]].T, np.sort(shocks, axis=0)[[25, -26]])
    shocks[:, LOGS] = np.log1p(shocks[:, LOGS])
    np.testing.assert_allclose(table[["mean", "deviation"]].T, [shocks.mean(0), shocks.std(0, ddof=1)])
    targets = np.array([[each.mean(), each.std(), *each.ppf([0.005, 0.995])] for each in TARGETS])
    targets[LOGS, 2:] = np.expm1(targets[LOGS, 2:])
    np.testing.assert_allclose(table.filter(like="target"), targets, rtol=1e-6)


class TestOverrides:
    HISTORY = DRAWN.replace("[scenarios]", '[[market.history]]\nfile = "history.csv"\n[scenarios]')
    KEYS = HISTORY + 'history = { horizon = 1 }\noverrides = "overrides.csv"\n'

    def tables(self, rows):
        steps = np.random.default_rng(5).multivariate_normal([0] * 3, 0.8 + 0.2 * np.eye(3), 60)
        history = pd.DataFrame(steps.cumsum(axis=0), columns=["driver/a", "driver/b", "driver/c"])
        history.insert(0, "date", pd.bdate_range(end="2025-06-30", periods=60).date)
        return TABLES | {"history": history, "overrides": "factor,other_factor,value\n" + rows}

    def test_only_the_named_entries_change(self, tmp_path):
        tables = self.tables("driver/a,,3\ndriver/c,driver/b,0.6\n")
        generator = load(tmp_path, self.KEYS, **tables)[1].generator
        steps = tables["history"].iloc[:, 1:].diff()
        correlation = steps.corr().to_numpy().copy()
        correlation[1, 2] = correlation[2, 1] = 0.6
        np.testing.assert_allclose(generator.deviations, [3, *steps.std()[1:]], rtol=1e-6)
        np.testing.assert_allclose(generator.loadings @ generator.loadings.T, correlation, atol=1e-6)

    def test_an_impossible_result_is_refused_or_repaired_aloud(self, tmp_path):
        tables = self.tables("driver/a,driver/b,-0.9\n")
        assert "overrides.csv: the matrix is not positive semi" in refusal(tmp_path, self.KEYS, **tables)
        (warning,) = job_of(write_config(tmp_path, self.KEYS + "repair = true\n", **tables)).warnings
        assert "driver/a and driver/b changed most" in warning and "not -0.9" in warning

    @pytest.mark.parametrize(
        ("rows", "words"),
        [
            ("driver/aa,,1\n", "row 2, column 'factor': 'driver/aa' is not a factor"),
            ("driver/a,driver/b,60\n", "from -1 to 1"),
            ("driver/a,driver/b,0.6\ndriver/b,driver/a,0.5\n", "overridden twice"),
            ("driver/a,,-1\n", "must not be negative"),
            ("driver/a,,0\ndriver/a,driver/b,0.5\n", "never moves"),
        ],
    )
    def test_bad_rows_are_refused(self, tmp_path, rows, words):
        assert words in refusal(tmp_path, self.KEYS, **self.tables(rows))


@pytest.mark.parametrize(("low", "count"), [(0.05, 1), (0.005, 0)])
def test_quantiles_that_end_short_of_the_tail_are_named(tmp_path, low, count):
    lapse = f"probability,shock\n{low},-1\n0.995,1\n"
    sections = LOADED + 'unshocked = ["*"]\n' + MARGINS
    notes = job_of(write_config(tmp_path, sections, **TABLES | {"lapse": lapse})).scenarios.notes
    assert sum("end short of the 99.5% tail" in each and "(5% to 99.5%)" in each for each in notes) == count
