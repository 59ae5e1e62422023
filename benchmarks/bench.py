"""What every part of the benchmark shares: its settings, its jobs and its way of timing a process."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import psutil

import riskcl
from benchmarks.shapes import SHAPES, write_shape
from riskcl.analysis.sums import sums_in
from riskcl.arrays import Floats, Ints
from riskcl.config.root import load_config
from riskcl.examples.write import write_example
from riskcl.job.loading import Job, load_job
from riskcl.kernels.device.description import Device
from riskcl.pricing.pricer import Pricer
from riskcl.pricing.settings import Settings

RISKCL = (sys.executable, "-P", "-m", "riskcl")
SAMPLE = 32  # scenarios that are checked in float64


@dataclass(frozen=True)
class Finished:
    seconds: float
    stdout: str
    peak_memory: int  # bytes, of its largest process


@dataclass(eq=False)
class Bench:
    device: Device
    folder: Path
    instruments: int
    scenarios: int
    repeats: int
    figures: dict[str, float] = field(default_factory=dict)

    def report(self, name: str, value: float, unit: str, remark: str = "") -> None:
        self.figures[name] = value
        print(f"  {name:<52}{value:>10.3g} {unit:<9}{remark}".rstrip(), flush=True)

    def median(self, measure: Callable[[], float]) -> float:
        return statistics.median(measure() for _ in range(self.repeats))

    def config(self, name: str, instruments: int = 0, scenarios: int = 0) -> Path:
        """`name` is an example's, a shape's, or the path of a config, whose folder is copied."""
        if name.endswith(".toml"):
            copy = self.folder / Path(name).resolve().parent.name
            shutil.copytree(Path(name).parent, copy, dirs_exist_ok=True)
            return copy / Path(name).name
        size = instruments or self.instruments, scenarios or self.scenarios
        folder = self.folder / f"{name}-{size[0]}-{size[1]}"
        write = write_shape if name in SHAPES else write_example
        return folder / "job.toml" if folder.exists() else write(name, folder, *size)

    @staticmethod
    def variant(config: Path, name: str, lines: str) -> Path:
        """With more lines at the end of an example's config, where [output] is."""
        other = config.with_name(f"{name}.toml")
        other.write_text(f"{config.read_text()}{lines}\n")
        return other

    @property
    def kind(self) -> str:
        return "gpu" if self.device.is_gpu else "cpu"

    def config_with_file(self, name: str) -> Path:
        """The same job, with its scenarios in a float32 HDF5 file."""
        drawn = self.config(name)
        config = drawn.with_name("from-file.toml")
        if not config.exists():
            timed([*RISKCL, "scenarios", str(drawn), "--output", str(drawn.with_name("scenarios.h5"))])
            config.write_text(re.sub(r"(?s)source = .*?\n\n", 'file = "scenarios.h5"\n\n', drawn.read_text()))
        return config

    def run(self, config: Path, *options: str, environment: Mapping[str, str] | None = None) -> Finished:
        """A whole `riskcl run`, which leaves results.h5 beside the config."""
        config.with_name("results.h5").unlink(missing_ok=True)
        command = [*RISKCL, "run", str(config), "--json", "--device", self.kind, *options]
        return timed(command, environment, config.parent)  # where no other riskcl shadows an earlier release

    @cache  # noqa: B019  (there is one Bench)
    def job(self, config: Path) -> Job:
        return load_job(load_config(config))

    @cache  # noqa: B019
    def reference(self, config: Path) -> tuple[Ints, Floats, Floats]:
        """Some scenarios, the sums in them point by point in float64, and each sum's gross size."""
        job = self.job(config)
        book, count = job.portfolio.book, job.scenarios.count
        chosen = np.sort(np.random.default_rng(0).choice(count, min(SAMPLE, count), replace=False))
        pricer = Pricer(
            self.device,
            book,
            job.coverage.layout,
            job.groups,
            Settings(self.device.widest, shared_nodes=False),
        )
        return chosen, pricer.price(job.scenarios.take(chosen)).sums, job.groups.sums(book.gross_sizes())

    def check(self, config: Path, results: Path | None = None) -> float:
        """The largest error in a sample of a run's sums, of gross size. Exits if it is too large."""
        chosen, expected, gross = self.reference(config)
        with riskcl.open_results(results or config.with_name("results.h5")) as finished:
            # Where the groups' P&L is not stored, this prices it again, and checks it against the total.
            errors = np.abs(sums_in(finished._run, chosen) - expected)
        error = (errors / np.maximum(gross, 1e-300)[:, None]).max()  # a matured holding has no size
        if not error <= 5e-6:
            sys.exit(f"{config}: the results are off by {error:.2g} of gross size")
        return float(error)


def timed(
    command: Sequence[str], environment: Mapping[str, str] | None = None, folder: Path | None = None
) -> Finished:
    """Raises CalledProcessError, with the command's stderr, if it fails."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        process = psutil.Popen(
            command, stdout=stdout, stderr=stderr, cwd=folder, env={**os.environ, **(environment or {})}
        )
        peak, polls = 0, 0
        while process.poll() is None:
            time.sleep(0.005)
            polls += 1
            if polls % 20 == 0:
                peak = max(peak, _high_water_mark(process))
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command, stderr=stderr.read())
        return Finished(seconds, stdout.read(), peak)


def _high_water_mark(process: psutil.Process) -> int:
    marks = [0]
    with contextlib.suppress(psutil.Error, OSError):
        for each in (process, *process.children(recursive=True)):
            lines = Path(f"/proc/{each.pid}/status").read_text().splitlines()
            marks += [1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM")]
    return max(marks)


def points_of(job: Job) -> int:
    """Payments, with each other leg counted as one."""
    return sum(len(getattr(legs, "time", legs)) for legs in job.portfolio.book.legs)


def stage_seconds(finished: Finished) -> dict[str, float]:
    return json.loads(finished.stdout)["seconds"]
