import pytest

from riskcl.errors import InputError
from riskcl.examples.write import write_example
from tests.jobs import cli


def test_writing_an_example_again_keeps_each_edit_and_nothing_else(tmp_path):
    config, again = (
        write_example("bonds", tmp_path, 5, 10),
        ("example", "bonds", tmp_path, "--instruments", 6),
    )
    assert not cli(*again).stderr and not list(tmp_path.glob("*edited*"))
    for number in (1, 2):
        config.write_text(edited := f"{config.read_text()}# mine, {number}\n")
        assert f"job-edited-{number}.toml" in cli(*again).stderr
        assert (tmp_path / f"job-edited-{number}.toml").read_text() == edited
    assert len(list(tmp_path.glob("*edited*"))) == 2 and "mine" not in config.read_text()


def test_an_example_does_not_replace_other_files(tmp_path):
    (tmp_path / "portfolio.csv").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        write_example("bonds", tmp_path, 5, 10)
    assert (tmp_path / "portfolio.csv").read_text() == "mine"
