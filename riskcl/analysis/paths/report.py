"""The report of a run on paths. It needs no pricing."""

from __future__ import annotations

from pathlib import Path

from riskcl.analysis.export import provenance
from riskcl.analysis.paths import tables
from riskcl.analysis.paths.run import PathRun
from riskcl.io.report.exposure_page import Level, render
from riskcl.io.results.outputs import writing


def report(run: PathRun, path: Path) -> None:
    file = run.file
    kinds = ["netting_set"] * ("netting_set" in file) + ["group"] * ("expected_value" in file)
    if "netting_set" in file and len(file["counterparty"]) < len(file["netting_set"]):
        kinds.insert(1, "counterparty")
    levels = [Level(tables.summary(run, by), tables.profiles(run, by)) for by in kinds]
    checks = tables.repricing(run).reset_index()
    worst = checks.loc[(checks["repricing"] - 1).abs().groupby(checks["name"], sort=False).idxmax()]
    page = render(levels, tables.calibration(run), worst, run.facts, provenance(run))
    with writing(path, file) as draft:
        draft.write(page.encode())
