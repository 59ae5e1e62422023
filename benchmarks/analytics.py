"""`riskcl analytics` on `mixed`, as a whole process, in each of its forms."""

from __future__ import annotations

from benchmarks.bench import RISKCL, Bench, timed


def analytics(bench: Bench) -> None:
    config = bench.config("mixed")
    forms = {"printed": [], "as JSON": ["--json"]}
    forms |= {f"to {kind}": ["--output", f"analytics.{kind}"] for kind in ("csv", "parquet", "xlsx")}
    for name, options in forms.items():
        command = [*RISKCL, "analytics", str(config), *options]
        seconds = bench.median(lambda command=command: timed(command, folder=config.parent).seconds)  # type: ignore[misc]
        bench.report(f"riskcl analytics on mixed, {name}", seconds, "s")
