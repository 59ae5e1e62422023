from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import riskcl
from riskcl.config.root import load_config
from riskcl.examples.write import write_example
from riskcl.io.results.reader import ResultsFile
from riskcl.job.check import check_job
from riskcl.job.loading import load_job
from riskcl.job.scenarios.export import write_scenarios
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.runtime import runtime_of
from riskcl.kernels.draws import Draws, drawn
from tests.market_jobs import load, quotes_csv, refusal, write_config
from tests.scenarios.test_monte_carlo import values

COUNT = 200_000
DRAWN = f'[market]\nfile = "market.csv"\n[scenarios]\nsource = "monte_carlo"\ncount = {COUNT}\nseed = 3\n'
WHOLE = DRAWN + 'covariance = "covariance.csv"\n'
LOADED = WHOLE + 'loadings = "loadings.csv"\n'
STUDENT = 'copula = "student_t"\ndegrees_of_freedom = 4\n'
COMMON = ["rate/USD/1Y", "spot/SPX", "driver/credit", "driver/unused"]
DEVIATIONS = np.array([0.01, 0.2, 1, 2])
CORRELATION = np.array([[1, 0.3, -0.2, 0], [0.3, 1, -0.6, 0.1], [-0.2, -0.6, 1, 0], [0, 0.1, 0, 1]])
COVARIANCE = CORRELATION * np.outer(DEVIATIONS, DEVIATIONS)
FURTHER = ["spot/ACME", *(f"spread/I{number}" for number in range(20))]
MARKET = quotes_csv(dict.fromkeys([*COMMON[:2], *FURTHER], 0.04))


def square(matrix, factors):
    return pd.DataFrame(matrix, pd.Index(factors, name="factor"), factors).reset_index()


def sparse_loadings():
    """Loadings on the first three common factors, and each factor's specific deviation."""
    random = np.random.default_rng(4)
    loadings = random.normal(0, 0.003, (21, 3)) / DEVIATIONS[:3] * (random.random((21, 3)) < 0.7)
    specific = random.uniform(0.001, 0.004, 21)
    loadings[0], specific[0] = (0, 1.2, -0.05), 0.15
    loadings[1], loadings[2], specific[2] = 0, (0.5, 0, 0.002), 0
    return loadings, specific


def tables(loadings=None):
    if loadings is None:
        weights, specific = sparse_loadings()
        columns = {"factor": FURTHER, "specific": specific, **dict(zip(COMMON, weights.T, strict=False))}
        loadings = pd.DataFrame(columns).replace(0, np.nan).iloc[:, ::-1]
    return {"market": MARKET, "covariance": square(COVARIANCE, COMMON), "loadings": loadings}


def whole_covariance():
    loadings, specific = sparse_loadings()
    on_common = np.vstack([np.eye(4), np.pad(loadings, ((0, 0), (0, 1)))])
    return on_common @ COVARIANCE @ on_common.T + np.diag(np.r_[np.zeros(4), specific**2])


def sample(folder, sections, count=COUNT, **files):
    return values(load(folder, sections, **files)[1].block(0, count)).astype(float)


def standardised(shocks):
    shocks[:, [1, 4]] = np.log1p(shocks[:, [1, 4]])
    return shocks / np.sqrt(np.diag(whole_covariance()))


def test_the_whole_covariance_is_recovered(tmp_path):
    units, covariance = standardised(sample(tmp_path, LOADED, **tables())), whole_covariance()
    correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    assert np.abs(units.mean(axis=0)).max() < 4 / COUNT**0.5
    errors = (units.T @ units / COUNT - correlation) / np.sqrt((1 + correlation**2) / COUNT)
    assert np.abs(errors).max() < 4.5
    assert np.abs(units[1:].T @ units[:-1] / COUNT).max() < 4.5 / COUNT**0.5


def test_students_copula_is_that_of_the_whole_covariance(tmp_path):
    whole = tables() | {"covariance": square(whole_covariance(), COMMON + FURTHER)}
    ours = standardised(sample(tmp_path, LOADED + STUDENT, **tables()))
    theirs = standardised(sample(tmp_path, WHOLE.replace("seed = 3", "seed = 4") + STUDENT, **whole))
    for margin in ours.T[[4, 5, 6, 24]]:
        assert stats.kstest(margin, "norm").pvalue > 1e-3
    found, expected = (tail.T @ tail for tail in (1.0 * (units < -2.3) for units in (ours, theirs)))
    assert (np.abs(found - expected) <= 4.5 * np.sqrt(found + expected)).all()
    assert found[3, 5] > 4 * COUNT * stats.norm.cdf(-2.3) ** 2  # uncorrelated, yet extreme together


@pytest.mark.parametrize("copula", ["", STUDENT])
def test_a_draw_depends_on_the_seed_the_scenario_and_the_rows_above(tmp_path, copula):
    _, source = load(tmp_path, LOADED + copula, **tables())
    shocks, chosen = values(source.block(0, 700)), np.array([3, 129, 699])
    np.testing.assert_array_equal(values(source.take(chosen)), shocks[chosen])
    np.testing.assert_array_equal(sample(tmp_path, WHOLE + copula, 700, **tables()), shocks[:, :4])
    fewer = tables(tables()["loadings"][:6].iloc[:, ::-1])
    np.testing.assert_array_equal(sample(tmp_path, LOADED + copula, 700, **fewer), shocks[:, :10])


def test_another_vector_width_draws_the_same_bits(tmp_path):
    draws = load(tmp_path, LOADED + STUDENT, **tables())[1].block(0, 300)
    other = runtime_of(replace(choose_devices()[0], width=2))
    np.testing.assert_array_equal(drawn(other, draws), values(draws))


def test_rows_with_no_part_of_their_own_follow_the_common_factors(tmp_path):
    loadings = ",Specific,RATE/USD/12m,spot/SPX\nspread/I0,,50%,\nspot/ACME,0,,2\nspread/I1,,,\n"
    correlated = DRAWN + 'volatilities = "v.csv"\ncorrelations = "c.csv"\nloadings = "loadings.csv"'
    files = {"v": pd.DataFrame({"factor": COMMON, "value": DEVIATIONS}), "c": square(CORRELATION, COMMON)}
    rate, index, _, _, spread, share, still = sample(tmp_path, correlated, 500, **files, **tables(loadings)).T
    np.testing.assert_allclose(spread, rate / 2, rtol=1e-6)
    np.testing.assert_allclose(share, (1 + index) ** 2 - 1, rtol=2e-6)
    assert rate.any() and not still.any()


def test_the_common_factors_may_come_from_a_history(tmp_path):
    days = pd.bdate_range(end="2025-06-30", periods=50)
    history = pd.DataFrame({"date": days, "spot/SPX": np.random.default_rng(1).uniform(90, 110, 50)})
    sections = DRAWN.replace("[scenarios]", 'history = "history.csv"\n[scenarios]')
    sections += 'history = {}\nloadings = "loadings.csv"'
    files = tables("factor,specific,spot/SPX\nspread/I0,,-0.01\n")
    index, spread = sample(tmp_path, sections, 500, history=history, **files).T
    np.testing.assert_allclose(spread, -0.01 * np.log1p(index), rtol=2e-6)
    assert index.any()


HEADER = "factor,specific,driver/credit\n"


@pytest.mark.parametrize(
    ("loadings", "words"),
    [
        (HEADER + "spread/I0,-0.1,1", "row 2, column 'specific': '-0.1' is a standard deviation"),
        (HEADER + "spread/I0,40,1", "row 2, column 'specific': '40' is likely in basis points"),
        (HEADER + "spread/I0,0,high", "row 2, column 'driver/credit': 'high' is not a number"),
        (HEADER + "spread/I0,0,1e200", "row 2, column 'driver/credit': '1e200' is too large"),
        (HEADER + ",0,1", "row 2, column 'factor': the cell is empty"),
        (HEADER + "I0,0,1", "row 2, column 'factor': 'I0' is not a factor"),
        (HEADER + "spread/J0,0,1", "row 2, column 'factor': 'spread/J0' shocks spread/J0, which the market"),
        (HEADER + "spread/I0,0,1\nspread/I0,0,1", r"row 3, .* same factor as in \S*loadings.csv, row 2;"),
        (HEADER + "spot/SPX,0,1", r"row 2, column 'factor': 'spot/SPX' is the same .* in \S*covariance.csv"),
        (HEADER + "rate/USD/12M,0,1", "row 2, .* is the same factor as 'rate/USD/1Y'"),
        (HEADER, "has no rows"),
        ("factor,driver/credit\nspread/I0,1", "no column 'specific'"),
        ("factor,specific,driver/credt\nspread/I0,0,1", r"covariance.csv \(did you mean 'driver/credit'"),
        ("factor,specific,rate/USD/1Y,rate/USD/12M\nspread/I0,0,1,1", "'rate/USD/12M': is the same factor"),
    ],
)
def test_bad_loadings_are_located(tmp_path, loadings, words):
    with pytest.raises(riskcl.InputError, match=f"loadings.csv.*{words}"):
        load(tmp_path, LOADED, **tables(loadings))


def many(count):
    return tables(HEADER + "".join(f"driver/{number},0.6,0.8\n" for number in range(count - len(COMMON))))


def test_a_hundred_thousand_factors_are_drawn_and_no_more(tmp_path):
    config = write_config(tmp_path, LOADED.replace(str(COUNT), "3"), **many(100_000))
    assert check_job(config, None)["factors"] == 100_000
    assert write_scenarios(load_config(config), tmp_path / "drawn.h5") == (3, 100_000)
    assert "100,001 factors with its loadings, and the limit" in refusal(tmp_path, LOADED, **many(100_001))


def test_results_hold_the_loadings_in_format_2(tmp_path, threads):
    portfolio = "id,type,quantity,underlying\nshare,spot,100,ACME\n"
    sections = LOADED.replace(str(COUNT), "500")
    config = write_config(tmp_path, sections, portfolio=portfolio, **tables())
    with riskcl.run(config, client=threads) as results:
        assert results.facts["format_version"] == 2
        pnl = results.total_pnl
    stored = ResultsFile(tmp_path / "results.h5")
    shocks = values(Draws(stored.model().generator, np.arange(500)))
    stored.close()
    np.testing.assert_array_equal(shocks, sample(tmp_path, sections, 500, **tables()))
    np.testing.assert_allclose(pnl, 4 * shocks[:, 4], atol=2e-5)


def test_the_corporates_example_has_ten_bonds_to_an_issuer(tmp_path):
    job = load_job(load_config(write_example("corporates", tmp_path, 205, 1000)))
    bonds = pd.read_csv(tmp_path / "portfolio.csv").groupby("issuer")
    assert sorted(bonds.size()) == [5] + [10] * 20 and (bonds["discount_curve"].nunique() == 1).all()
    assert sum(name.startswith("issuer=") for name in job.groups.names) == 21
    deviations = values(job.scenarios.block(0, 1000))[:, -3 * 21 :].std(axis=0)
    assert ((deviations > 0.0008) & (deviations < 0.025)).all()
