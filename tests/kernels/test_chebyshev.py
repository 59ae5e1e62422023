import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from riskcl.kernels.nodes import chebyshev


@given(st.floats(-1.5, 1.5), st.floats(-0.4, 0.4), st.sampled_from([1e-3, 1.5e-6, 2e-11]))
def test_the_nodes_needed_meet_the_tolerance_and_are_not_many_too_many(linear, quadratic, tolerance):
    majorant = chebyshev.exponential_series(np.array([abs(linear)]), np.array([abs(quadratic)]))
    count = int(chebyshev.nodes_needed(majorant, np.array([tolerance]))[0])
    x = np.linspace(-1, 1, 401)

    def error(nodes, a, b):
        at = chebyshev.nodes(nodes)
        return np.abs(
            chebyshev.lagrange_weights(x, nodes) @ np.exp(a * at + b * at**2) - np.exp(a * x + b * x**2)
        ).max()

    assert error(count, linear, quadratic) <= tolerance + 1e-14
    assert count < 3 or error(count - 2, abs(linear), abs(quadratic)) > tolerance / 2
