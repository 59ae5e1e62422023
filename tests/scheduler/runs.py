"""Jobs that can be caught in mid-run, and the processes of runs and clusters."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import psutil

from tests.jobs import RISKCL, write_job

DASK = [sys.executable, "-m", "dask"]
TILES, TILE = 60, 64
TRAPPED = 3 * TILE + 5  # the one scenario that springs a trap
_QUICK = {
    "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1",
    "DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING_INTERVAL": "100ms",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "250ms",
    "DASK_DISTRIBUTED__WORKER__PROFILE__INTERVAL": "100ms",
}
PATIENCE = 200  # seconds: only a failing test waits so long

# Its stated cost makes tiles narrow, so that a run has many of them, and lasts a while on any device.
PLUGIN = '''
import os, time
import numpy as np
from riskcl.extend import LegKind, Number, Product, Text, add_formulas, register_product
from riskcl.instruments.terms.factor_reads import named_reads

while os.path.exists(os.environ.get("GATE", "")):  # holds the driver back while its workers start
    time.sleep(0.01)

TRAP = LegKind("trap", """
static vreal leg_value(const Leg leg) {
    const vreal shock = level_shock(leg, 0);
    const int trap = number(leg, 0), sprung = least(-shock) < -5;
    if ((trap == 1 && sprung) || trap == 3) *(volatile global int *)(size_t)(8 * trap) = 1;
    for (volatile int for_ever = trap == 2 && sprung; for_ever;) {}
    return 1 + shock;
}""", cost=2e10)


@register_product
class Trap(Product):
    name = "trap"
    columns = {"factor": Text(), "trap": Number()}

    def resolve(self, trades):
        (reads, _), one = named_reads(trades["factor"], trades.resolution.signals), np.ones(len(trades))
        add_formulas(trades, TRAP, value=one, size=one, numbers=[trades["trap"]], reads=[reads])
'''
TRAPS = {"crashes": 1, "loops": 2, "crashes at once": 3}

_CONFIG = """
valuation_date = 2025-06-30
currency = "USD"
[portfolio]
file = "portfolio.csv"
plugins = ["trap.py"]
[market]
file = "market.csv"
[scenarios]
file = "scenarios.h5"
[output]
group_by = ["book"]
cube = true
[compute]
dashboard = "127.0.0.1:0"
"""


def write_long_job(folder, traps=None, trap_count=3):
    """`traps` says what some of the instruments T0, T1... do wrong."""
    rows = [f"B{n},bond,Book {n % 3},{1000 * (n - 9)},{2027 + n}-06-30,0.04,," for n in range(20)]
    rows += [f"T{n},trap,Traps,1,,,driver/x,{TRAPS.get((traps or {}).get(n), 0)}" for n in range(trap_count)]
    portfolio = "\n".join(["id,type,book,quantity,maturity,coupon,factor,trap", *rows])
    config = write_job(folder, {"job.toml": _CONFIG, "portfolio.csv": portfolio, "trap.py": PLUGIN})
    shocks = np.random.default_rng(4).normal(0, 0.005, (TILES * TILE - 7, 3))
    shocks[TRAPPED, 2] = 9
    with h5py.File(folder / "scenarios.h5", "w") as file:
        file["shock"], file["factor"] = shocks, ["rate/USD/1Y", "rate/USD/20Y", "driver/x"]
    return config


def copy_job(config, folder):
    shutil.copytree(config.parent, folder, ignore=shutil.ignore_patterns("results.h5"))
    return folder / config.name


def set_compute(config, **keys):
    config.write_text(config.read_text() + "".join(f"{key} = {json.dumps(v)}\n" for key, v in keys.items()))


def saved_tiles(output):
    with suppress(FileNotFoundError):
        return Path(f"{output}.journal").read_bytes().count(b'"tile"')
    return 0


def wait_until(condition, what=str):
    deadline = time.monotonic() + PATIENCE
    while True:
        started = time.thread_time()
        if outcome := condition():
            return outcome
        assert time.monotonic() < deadline, what()
        # Listing processes or sockets is slow, and would take a core from those that are awaited.
        time.sleep(min(0.005 + 10 * (time.thread_time() - started), 0.1))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Running:
    """A command in the background, with its output in a file."""

    def __init__(self, log, command, environment):
        self._log = log
        with log.open("w") as file:
            self.process = psutil.Popen(
                [*map(str, command)],
                stdout=file,
                stderr=file,
                env={**os.environ, **environment},
                start_new_session=True,
            )

    def said(self):
        return self._log.read_text()

    def until(self, condition):
        def is_met():
            has_ended = self.process.poll() is not None
            outcome = condition()
            assert outcome or not has_ended, self.said()
            return outcome

        return wait_until(is_met, self.said)

    def until_it_says(self, text):
        self.until(lambda: text in self.said())

    def freeze_at(self, output, tiles):
        """Stop a run's driver and its own workers, once it has saved so many tiles."""
        self.until(lambda: saved_tiles(output) >= 1)
        workers = self.workers()
        self.until(lambda: saved_tiles(output) >= tiles)
        for process in [self.process, *workers]:
            process.suspend()

    def thaw(self, *, but=None):
        for process in [*self.workers(), self.process]:
            if process != but:
                process.resume()

    def family(self):
        with suppress(psutil.NoSuchProcess):
            return self.process.children(recursive=True)
        return []

    def workers(self):
        return [child for child in self.process.children() if is_alive(child) and "worker" in child.cmdline()]

    def ends_with(self, status):
        assert self.process.wait(PATIENCE) == status, self.said()
        return self.said()

    def kill(self):
        if self.process.poll() is None:
            for process in [self.process, *self.family()]:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(signal.SIGKILL)
            self.process.wait()


class Processes:
    """Starts commands, and kills those that are left when it closes."""

    def __init__(self, folder):
        self._folder, self._started = folder, []

    def start(self, *command, **environment):
        self._started.append(Running(self._folder / f"{len(self._started)}.log", command, environment))
        return self._started[-1]

    def run(self, config, *options, **environment):
        return self.start(*RISKCL, "run", config, *options, **environment)

    def worker(self, address, *options, **environment):
        return self.start(*RISKCL, "worker", address, "--workers", 1, *options, **environment)

    def scheduler(self, *options, host="127.0.0.1", port=0, prefix=(), **environment):
        """Gives it with its address."""
        file = self._folder / f"scheduler{len(self._started)}.json"
        settings = ["--host", host, "--port", port, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        scheduler = self.start(
            *prefix,
            *DASK,
            "scheduler",
            *settings,
            "--scheduler-file",
            file,
            *options,
            **_QUICK,
            **environment,
        )
        scheduler.until(lambda: file.exists() and file.read_text().endswith("}"))
        return scheduler, json.loads(file.read_text())["address"]

    def close(self):
        for running in self._started:
            running.kill()


def succeeds(*command):
    return bool(shutil.which(command[0])) and not subprocess.run(command, capture_output=True).returncode


def cli_losing_a_worker(hold, *arguments):
    """Its stdout and stderr. A trap makes the file `hold`, or the run could end before the driver notices."""
    log, printed = hold.with_suffix(".log"), hold.with_suffix(".out")
    with log.open("w") as stderr, printed.open("w") as stdout:
        process = subprocess.Popen([*RISKCL, *map(str, arguments)], stdout=stdout, stderr=stderr)
    try:
        wait_until(lambda: process.poll() is not None or "died" in log.read_text())
    finally:
        hold.unlink(missing_ok=True)
    assert process.wait() == 0 and "Traceback" not in log.read_text(), log.read_text()
    return printed.read_text(), log.read_text()
