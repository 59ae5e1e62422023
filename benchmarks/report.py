"""The report of `mixed`: how long it takes to write and to open, and its size."""

from __future__ import annotations

import time

from benchmarks.bench import RISKCL, Bench, timed
from tests.browser import started

_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def report(bench: Bench) -> None:
    config = bench.config("mixed")
    bench.run(config)
    command, page = [*RISKCL, "report", str(config.with_name("results.h5"))], config.with_name("results.html")
    bench.report("riskcl report on mixed", bench.median(lambda: timed(command).seconds), "s")
    bench.report("the report's size", page.stat().st_size / 1e6, "MB")
    with started(bench.folder / "profile") as browser:

        def opening() -> float:
            start = time.perf_counter()
            browser.open(page)
            browser.evaluate(_PAINTED)
            return time.perf_counter() - start

        bench.report(
            "opening the report", bench.median(opening), "s", "in a running Chromium, to first paint"
        )
