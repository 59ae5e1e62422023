"""Drawn ratings and recoveries, against published tables and SciPy. Bounds are four standard errors."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.runtime import runtime_of
from riskcl.kernels.draws import drawn
from tests import credit_jobs as jobs

ECONOMY = "factor,driver/economy\ndriver/economy,1\n"
NO_HOLDING = "id,type,quantity\ncash,cash,1\n"


def scenarios(count, more=""):
    return jobs.DRAWN.replace("2000", str(count)) + more


def published(shared, name):
    return pd.read_csv(shared / "data/credit" / f"{name}.csv", comment="#", index_col=0)


def assert_frequency(hits, chance, count, rounding=0.0):
    assert (np.abs(hits / count - chance) <= 4 * np.sqrt(chance * (1 - chance) / count) + rounding).all()


def test_the_bond_of_creditmetrics(shared, tmp_path):
    """Its printed curves miss its printed values by 0.02, so each is moved in parallel to give its value."""
    values = published(shared, "creditmetrics_bond_values")["bbb_5y_6pct"]
    lines, years, count = ["factor,value", "rate/USD,0"], np.arange(1, 5), 200_000
    for rating, rates in np.log1p(published(shared, "creditmetrics_forward_curves") / 100).iterrows():

        def excess(shift, rates=rates, rating=rating):
            return 6 + np.exp(-(rates + shift) * years) @ [6, 6, 6, 106] - values[rating]

        shift = optimize.brentq(excess, -0.001, 0.001)
        lines += [f"spread/{rating}/{year}Y,{rate + shift}" for year, rate in zip(years, rates, strict=True)]
    job = jobs.job_of(
        tmp_path,
        scenarios(count, '[horizon]\nperiod = "1Y"\n'),
        market="\n".join(lines),
        portfolio="id,type,quantity,issuer,spread_curve,maturity,coupon,frequency\nB,bond,100,X,BBB,2030-06-30,6%,1",
        issuers="issuer,rating,recovery\nX,BBB,51.13%\n",
        transitions=(shared / "data/credit/creditmetrics_transition.csv").read_text(),
        covariance=ECONOMY,
    )
    found, chances = (
        jobs.total_pnl(job) + job.portfolio.book.base_values(),
        published(shared, "creditmetrics_transition").loc["BBB"] / 100,
    )
    # A leap day moves each value by 0.02 or less.
    np.testing.assert_allclose(np.unique(found)[::-1], values, atol=0.03)
    fourth = chances @ (values - 107.09) ** 4
    assert found.mean() == pytest.approx(107.09, abs=0.02 + 4 * 2.99 / np.sqrt(count))
    assert found.std() == pytest.approx(2.99, abs=4 * np.sqrt((fourth - 2.99**4) / count) / (2 * 2.99))


def test_the_two_issuers_of_creditmetrics(shared, tmp_path):
    loading, count = np.sqrt(0.3), 400_000
    job = jobs.job_of(
        tmp_path,
        scenarios(count),
        portfolio=NO_HOLDING,
        issuers=f"issuer,rating,recovery,driver/economy\nX,BBB,0.5,{loading}\nY,A,0.5,{loading}\n",
        transitions=(shared / "data/credit/creditmetrics_transition.csv").read_text(),
        covariance=ECONOMY,
    )
    ratings, _ = jobs.ratings_and_recoveries(job)
    hits = np.bincount(ratings @ [8, 1], minlength=64).reshape(8, 8)
    assert_frequency(hits, published(shared, "creditmetrics_joint_rho30").to_numpy() / 100, count, 1e-4)


def test_a_large_uniform_book_has_vasiceks_quantiles(tmp_path):
    """Hull, Risk Management and Financial Institutions, Table 11.4: 14.6% at 99.9%, for 1% and 0.2."""
    names, count = [f"N{number}" for number in range(1000)], 50_000
    job = jobs.job_of(
        tmp_path,
        scenarios(count),
        portfolio=pd.DataFrame(
            {"id": names, "type": "bond", "quantity": 1e-3, "issuer": names, "maturity": "2026-06-30"}
        ),
        market="factor,value\nrate/USD,0\n",
        issuers=pd.DataFrame({"issuer": names, "rating": "X", "recovery": 0, "driver/economy": np.sqrt(0.2)}),
        transitions="rating,X,default\nX,0.99,0.01\n",
        covariance=ECONOMY,
    )
    losses = -jobs.total_pnl(job)

    def rate(level):
        return stats.norm.cdf((stats.norm.ppf(0.01) + np.sqrt(0.2) * stats.norm.ppf(level)) / np.sqrt(0.8))

    assert rate(0.999) == pytest.approx(0.146, abs=5e-4)
    for level in (0.9, 0.99, 0.999):
        error = 4 * np.sqrt(level * (1 - level) / count)
        # A thousand names are not infinitely many: they add up to two defaults.
        assert rate(level - error) - 0.001 <= np.quantile(losses, level) <= rate(level + error) + 0.002


@pytest.mark.parametrize("copula", ["", 'copula = "student_t"\ndegrees_of_freedom = 3\ndraws = "by_name"\n'])
def test_the_matrix_holds_exactly_whatever_the_factors(tmp_path, copula):
    """Loadings on correlated factors, one of them a further factor with a fat-tailed margin."""
    margin = (
        '[scenarios.factors."spread/A"]\ndistribution = "student_t"\ndegrees_of_freedom = 4\nmean = 0.001\n'
    )
    job = jobs.job_of(
        tmp_path,
        scenarios(count := 100_000, f'loadings = "loadings.csv"\n{copula}{margin}'),
        loadings="factor,specific,spread/B\nspread/A,0.001,0.2\n",
        issuers="issuer,rating,recovery,spot/BOLT,driver/economy,Spread/A\n"
        "ACME,BBB,0.4,0.4,0.3,-0.4\nBOLT,B,0.3,1,,\nP,B,0.3,,,\nQ,B,0.3,,,\n",
    )
    ratings, _ = jobs.ratings_and_recoveries(job)
    for own, chances in zip(ratings.T, [[6, 80, 10, 4], *[[1, 9, 80, 10]] * 3], strict=True):
        assert_frequency(np.bincount(own), np.array(chances) / 100, count)
    share = drawn(runtime_of(choose_devices("auto")[0]), job.scenarios.block(0, count))[:, 3]
    assert share[ratings[:, 1] == 3].max() <= share[ratings[:, 1] < 3].min()
    # Only the mixing ties two issuers that have no loadings.
    limit, scales = stats.t.ppf(0.1, 3), np.sqrt(stats.chi2.ppf((np.arange(9999) + 0.5) / 9999, 3) / 3)
    both = (stats.norm.cdf(limit * scales) ** 2).mean() if copula else 0.01
    assert_frequency((ratings[:, 2:] == 3).all(axis=1).sum(), both, count)


def test_recoveries_are_independent_betas(tmp_path):
    mean, deviation = np.array([[0.5113, 0.2545], [0.2, 0.3], [0.9, 0.12], [0.4, 0.002], [0.4, 0.0]]).T
    issuers = {"issuer": list("ABCDE"), "rating": "X", "recovery": mean, "recovery_deviation": deviation}
    job = jobs.job_of(
        tmp_path,
        scenarios(40_000),
        portfolio=NO_HOLDING,
        issuers=pd.DataFrame(issuers).assign(**{"driver/economy": 1}),
        transitions="rating,X,D\nX,50,50\n",
    )
    ratings, recoveries = jobs.ratings_and_recoveries(job)
    assert np.isnan(recoveries[ratings == 0]).all()
    *betas, fixed = recoveries[ratings[:, 0] == 1].T
    for own, average, spread in zip(betas, mean, deviation, strict=False):
        size = average * (1 - average) / spread**2 - 1
        assert stats.kstest(own, stats.beta(average * size, (1 - average) * size).cdf).pvalue > 0.001
    assert (fixed == np.float32(0.4)).all()
    assert np.abs(np.corrcoef(betas) - np.eye(4)).max() < 4 / np.sqrt(len(fixed))


def test_an_issuers_draws_depend_on_its_name_and_the_seed_alone(tmp_path):
    head, *rows = jobs.FILES["issuers.csv"].splitlines()
    first = jobs.ratings_and_recoveries(jobs.job_of(tmp_path))
    issuers = "\n".join([head, "NEW,A,0.4,,0.1", *rows[::-1]])
    job = jobs.job_of(tmp_path, "seed = 7" + jobs.DRAWN, issuers=issuers)
    reordered = jobs.ratings_and_recoveries(job, width=4)  # a GPU's
    for one, other in zip(first, reordered, strict=True):
        np.testing.assert_array_equal(one, other[:, :0:-1])
    assert (jobs.ratings_and_recoveries(jobs.job_of(tmp_path, "seed = 8" + jobs.DRAWN))[0] != first[0]).any()
