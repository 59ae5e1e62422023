import numpy as np
from scipy import special

from riskcl.instruments.models.black import normal_cdf, scaled_tail


def test_the_normal_distribution_is_scipys_far_into_the_tail():
    x = np.linspace(-37, 9, 20_001)
    assert (np.abs(normal_cdf(x) / special.ndtr(x) - 1) < 3e-15 * (1 + x**2)).all()
    np.testing.assert_array_equal(normal_cdf(np.array([-np.inf, 0, np.inf, np.nan])), [0, 0.5, 1, np.nan])


def test_the_scaled_tail_is_scipys_for_real_and_complex_numbers():
    x = np.append(0, np.geomspace(1e-9, 1e17, 300))
    np.testing.assert_allclose(scaled_tail(x), special.erfcx(x / np.sqrt(2)) / 2, rtol=3e-15)
    z = x + 1j * np.linspace(0, 30, 61)[:, None]
    np.testing.assert_allclose(scaled_tail(z), special.erfcx(z / np.sqrt(2)) / 2, rtol=1e-13)
