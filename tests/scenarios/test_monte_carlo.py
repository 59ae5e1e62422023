import hashlib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from riskcl import InputError
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.runtime import runtime_of
from riskcl.kernels.draws import drawn
from riskcl.scenarios.monte_carlo import monte_carlo
from tests.market_jobs import load, refusal

COUNT = 400_000
DRAWN = '[market]\nfile = "market.csv"\n[scenarios]\nsource = "monte_carlo"\ncount = 10\nseed = 1\n'
CORRELATED = DRAWN + 'volatilities = "volatilities.csv"\ncorrelations = "correlations.csv"\n'
FACTORS = ["rate/USD", "spot/SPX", "driver/a"]


def values(draws):
    return drawn(runtime_of(choose_devices()[0]), draws)


def drivers(covariance, count=COUNT, seed=1, degrees=None):
    columns = [f"driver/{number}" for number in range(len(covariance))]
    return monte_carlo("test", columns, np.array(covariance, float), count, seed, degrees)


def sample(*arguments, **options):
    source = drivers(*arguments, **options)
    return values(source.block(0, source.count)).astype(float)


def random_covariance(factors, rank):
    random = np.random.default_rng(2)
    root = random.standard_normal((factors, rank)) * 10 ** random.uniform(-4, 0, (factors, 1))
    return root @ root.T


@pytest.mark.parametrize(("factors", "rank"), [(1, 1), (21, 30), (21, 4)])
def test_the_covariance_is_recovered(factors, rank):
    covariance = random_covariance(factors, rank)
    deviations = np.sqrt(np.diag(covariance))
    scaled = sample(covariance) / deviations
    assert np.abs(scaled.mean(axis=0)).max() < 4 / COUNT**0.5
    error = scaled.T @ scaled / COUNT - covariance / np.outer(deviations, deviations)
    assert np.abs(error).max() < 4 * (2 / COUNT) ** 0.5
    assert np.linalg.matrix_rank(scaled[:1000], tol=1e-3) == min(factors, rank)


def test_singular_matrices():
    shocks = sample([[4, -2, 0], [-2, 1, 0], [0, 0, 0]], 1000)
    assert shocks[:, 0].std() > 1 and (shocks[:, 0] == -2 * shocks[:, 1]).all() and not shocks[:, 2].any()
    assert not sample([[0]], 10).any()
    saved = np.vectorize(lambda value: float(f"{value:.6e}"))(random_covariance(60, 5))
    generator = drivers(saved).generator
    correlation = saved / np.outer(generator.deviations, generator.deviations)
    np.testing.assert_allclose(generator.loadings @ generator.loadings.T, correlation, atol=2e-5)


@pytest.mark.parametrize("degrees", [None, 1, 4, 200])
def test_margins_are_normal_out_to_the_tails(degrees):
    for margin in sample([[1, 0.5], [0.5, 1]], degrees=degrees).T:
        assert stats.kstest(margin, "norm").pvalue > 1e-3
        for reach in (2.5, 3.5):
            expected = 2 * COUNT * stats.norm.sf(reach)
            assert abs((np.abs(margin) > reach).sum() - expected) < 4 * expected**0.5
        assert abs(np.corrcoef(margin[1:], margin[:-1])[0, 1]) < 4 / COUNT**0.5


def test_students_copula_has_its_tail_dependence():
    correlation, tail = [[1, 0.3], [0.3, 1]], 0.01
    theirs = stats.multivariate_t(shape=correlation, df=4, seed=1).rvs(4 * COUNT)
    expected = (theirs < stats.t.ppf(tail, 4)).all(axis=1).sum() / 4
    student, gaussian = (
        (sample(correlation, degrees=degrees) < stats.norm.ppf(tail)).all(axis=1).sum()
        for degrees in (4, None)
    )
    assert abs(student - expected) < 4.5 * expected**0.5 and student > 2.5 * gaussian


def test_relative_factors_are_lognormal():
    source = monte_carlo("test", ["spot/A", "fx/EURUSD", "rate/USD"], np.full((3, 3), 0.25), 5000, 1, None)
    spot, fx, rate = values(source.block(0, 5000)).astype(float).T
    np.testing.assert_allclose([spot, fx], [np.expm1(rate)] * 2, rtol=2e-6)


@pytest.mark.parametrize("degrees", [None, 5])
def test_a_scenario_depends_on_the_seed_and_its_number_alone(degrees):
    covariance = random_covariance(19, 19)
    short, long = (drivers(covariance, count, 7, degrees) for count in (1000, 2_000_000))
    whole, chosen = values(short.block(0, 1000)), np.array([0, 17, 640, 999])
    np.testing.assert_array_equal(values(long.block(333, 1777))[:667], whole[333:])
    np.testing.assert_array_equal(values(long.take(chosen)), whole[chosen])
    for seed in (8, 7 + 2**32):
        assert not np.isin(values(drivers(covariance, 5, seed, degrees).block(0, 5))[:, 0], whole[:, 0]).any()


def first_release_job(rank, degrees):
    root = np.arange(70 * rank).reshape(70, rank) ** 3 % 1009 - 504
    columns = [f"{'spot' if number % 3 else 'rate'}/{number}" for number in range(70)]
    return values(monte_carlo("test", columns, root @ root.T / 2**28, 300, 2**40 + 5, degrees).block(0, 300))


@pytest.mark.parametrize(("rank", "checksum"), [(7, "a2b5b550ceb3af28"), (90, "9b8e6891d6f3e5c0")])
def test_a_seed_keeps_the_scenarios_of_the_first_release(rank, checksum):
    assert hashlib.sha256(first_release_job(rank, None).tobytes()).hexdigest()[:16] == checksum


def test_a_seed_keeps_the_first_releases_t_copula():
    # The host fits the copula's series, whose last bits vary with its processor, in that release too.
    released = [
        [0.19479362666606903, -0.30114802718162537, 0.41920173168182373],
        [-0.1789836287498474, -0.11757859587669373, -0.13930480182170868],
        [-0.048623908311128616, 0.13244745135307312, 0.22785992920398712],
    ]
    np.testing.assert_allclose(first_release_job(90, 4)[np.ix_([0, 150, 299], [0, 35, 69])], released, 5e-7)


@pytest.mark.parametrize("matrix", [[[1, 1, 1], [1, 1, 0.9], [1, 0.9, 1]], [[1, 0.1], [0.1, 0]]])
def test_a_fault_beyond_the_rank_is_found(matrix):
    with pytest.raises(InputError, match="not positive semi-definite"):
        drivers(matrix)


def tables(correlations, volatilities=(0.01, 0.2, 1)):
    return {
        "market": "factor,value\nrate/USD,0.04\nspot/SPX,5000\n",
        "volatilities": pd.DataFrame({"factor": FACTORS, "value": volatilities})[::-1],
        "correlations": pd.DataFrame(correlations, pd.Index(FACTORS, name="factor"), FACTORS).reset_index(),
    }


def test_volatilities_and_correlations(tmp_path):
    correlations = [[1, 0.5, 0], [0.5, 1, -0.2], [0, -0.2, 1]]
    _, source = load(tmp_path, CORRELATED + "repair = true", **tables(correlations))
    np.testing.assert_allclose(source.generator.deviations, [0.01, 0.2, 1], rtol=1e-6)
    np.testing.assert_allclose(
        source.generator.loadings @ source.generator.loadings.T, correlations, atol=1e-6
    )
    assert not source.notes


def test_a_covariance_as_pandas_saves_it_and_in_any_case(tmp_path):
    covariance = ",RATE/USD/1y,spot/SPX\nSpot/SPX,0.001,0.04\nrate/USD/1Y,0.0001,0.001\n"
    _, source = load(tmp_path, DRAWN + 'covariance = "cov.csv"', cov=covariance, **tables(np.eye(3)))
    root = source.generator.loadings * source.generator.deviations[:, None]
    np.testing.assert_allclose(root @ root.T, [[0.0001, 0.001], [0.001, 0.04]], rtol=1e-6)


def test_an_impossible_matrix_is_refused_or_repaired(tmp_path):
    """Rebonato and Jaeckel (1999), section 4: the example and its spectral repair."""
    impossible = tables([[1, 0.9, 0.7], [0.9, 1, 0.3], [0.7, 0.3, 1]])
    message = refusal(tmp_path, CORRELATED, **impossible)
    assert "worst eigenvalue is -0.00735" in message and "repair = true" in message
    _, source = load(tmp_path, CORRELATED + "repair = true", **impossible)
    expected = [[1, 0.89402, 0.69632], [0.89402, 1, 0.30097], [0.69632, 0.30097, 1]]
    np.testing.assert_allclose(source.generator.loadings @ source.generator.loadings.T, expected, atol=1e-5)
    np.testing.assert_allclose(source.generator.deviations, [0.01, 0.2, 1], rtol=1e-6)
    assert "from 0.900 to 0.894" in source.notes[0]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (tables(np.eye(3), (0.01, 20, 1)), "'20.0' is likely a percentage"),
        (tables(np.eye(3), (-0.01, 0.2, 1)), "must not be negative"),
        (tables(np.eye(3) * 100), "100 is not possible"),
        (tables(np.tril(np.full((3, 3), 0.5)) + np.eye(3) / 2), "not symmetric"),
        (
            tables(np.eye(3)) | {"volatilities": "factor,value\nrate/USD,0.01"},
            "only one of them has driver/a",
        ),
    ],
)
def test_bad_matrices_are_refused(tmp_path, files, words):
    assert words in refusal(tmp_path, CORRELATED, **files)


def test_a_covariance_comes_from_one_place(tmp_path):
    assert "give one of" in refusal(
        tmp_path, CORRELATED + 'covariance = "correlations.csv"', **tables(np.eye(3))
    )
    with pytest.raises(InputError, match="variance of driver/1 is negative"):
        drivers([[1, 0], [0, -1]])
