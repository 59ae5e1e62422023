import numpy as np

from riskcl.scenarios.remembered import remembered


def test_a_table_is_made_once_for_its_arguments_and_again_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("RISKCL_CACHE_DIR", str(tmp_path))
    made = []

    @remembered
    def scaled(values, factor):
        made.append(factor)
        return values * factor

    values = np.float32([[1, 2], [3, 4]])
    for given, factor in [(values, 2), (values, 3), (values.T, 3), (values, 2)]:
        np.testing.assert_array_equal(scaled(given, factor), given * factor, strict=True)
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-1] + b"x")
    np.testing.assert_array_equal(scaled(values, 2), 2 * values)
    assert made == [2, 3, 3, 2]
