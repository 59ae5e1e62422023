"""What an interrupted run leaves, and which later runs may use it."""

import errno
import re
import stat

import pytest
from distributed import get_task_stream

import riskcl
from riskcl.io.results.checkpoint import Checkpoint
from tests import analysis_jobs as jobs
from tests.jobs import assert_same_bits

PATTERNS = (
    '[market.factors."rate/U*"]\ncompounding = "annual"\n',
    '[market.factors."rate/*"]\ncompounding = "continuous"\n',
)


@pytest.fixture
def interrupt(client, monkeypatch):
    """Stops a run once it has saved two tiles."""
    record = Checkpoint.record

    def stopping(checkpoint, *arguments):
        if len(checkpoint.checksums) == 2:
            raise KeyboardInterrupt
        record(checkpoint, *arguments)

    def run(config):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Checkpoint, "record", stopping)
            riskcl.run(config, client=client)
        return config

    return run


@pytest.fixture
def said(client, capsys):
    def run(config, **options):
        capsys.readouterr()
        riskcl.run(config, client=client, **options).close()
        return capsys.readouterr().err

    return run


def edit(config, old, new):
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))
    return config


def test_measures_of_a_cut_book_resume_to_the_same_bits(tmp_path, interrupt, said):
    config = jobs.write(tmp_path, f'keep = "measures"\n{jobs.DRAWN}[compute]\ninstruments_per_task = 4\n')
    said(config, output=tmp_path / "unbroken.h5")
    assert "Resuming: kept 2 of" in said(interrupt(config))
    assert_same_bits(tmp_path / "results.h5", tmp_path / "unbroken.h5")


@pytest.mark.parametrize(("keep", "outcome"), [("pnl", "Resuming"), ("measures", "differs in: the config")])
def test_another_confidence_starts_only_measures_afresh(tmp_path, interrupt, said, keep, outcome):
    config = interrupt(jobs.write(tmp_path, f'keep = "{keep}"\n{jobs.DRAWN}'))
    assert outcome in said(edit(config, "0.99]", "0.95]"))


def test_another_order_of_patterns_starts_afresh(tmp_path, interrupt, said):
    config = interrupt(jobs.write(tmp_path, jobs.DRAWN + "".join(PATTERNS)))
    assert "differs in: the config" in said(edit(config, "".join(PATTERNS), "".join(PATTERNS[::-1])))


def test_other_code_of_the_same_version_starts_afresh(tmp_path, interrupt, said, monkeypatch):
    config = interrupt(jobs.write(tmp_path, jobs.DRAWN))
    monkeypatch.setattr("riskcl.job.fingerprint.code_digest", lambda: "edited")
    assert "differs in: riskcl's code" in said(config)


def test_the_output_keeps_its_link_and_its_permissions(tmp_path, interrupt, said):
    config, target = jobs.write(tmp_path / "job", jobs.DRAWN), tmp_path / "kept.h5"
    target.touch()
    target.chmod(0o640)
    config.with_name("results.h5").symlink_to(target)

    def modes():
        return {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("kept*")}

    interrupt(config)
    assert modes() == dict.fromkeys(["kept.h5", "kept.h5.partial", "kept.h5.journal"], 0o640)
    said(config)
    assert modes() == {"kept.h5": 0o640} and config.with_name("results.h5").readlink() == target
    with riskcl.open_results(target) as results:
        assert len(results.total_pnl) == 3000


def test_a_file_system_without_locks_is_a_warning(tmp_path, said, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("riskcl.io.results.journal.fcntl.flock", refuse)
    assert re.search(r"warning: .* cannot be locked", said(jobs.write(tmp_path)))


def test_tasks_of_one_instrument_are_named_for_it_and_give_one_workers_bits(tmp_path, client, said):
    config = jobs.write(tmp_path, f"{jobs.FROM_FILE}[compute]\ninstruments_per_task = 1\n")
    with get_task_stream(client) as stream:
        said(config)
    priced = [task for task in stream.data if task["key"][0].startswith("price")]
    assert {task["key"][2] for task in priced} == {f"instrument {name}" for name in jobs.TRADES["id"]}
    assert len({task["worker"] for task in priced}) == 2
    riskcl.run(config, output=tmp_path / "one.h5", workers=1).close()
    assert_same_bits(tmp_path / "results.h5", tmp_path / "one.h5")
