"""The report, as a real browser with no network shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.analysis_jobs import SCRIPT

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --enable-logging=stderr --virtual-time-budget=20000 --dump-dom"""
PROBE = """<script>
const timer = setInterval(() => {
  const [view] = Object.values(Bokeh.index);
  if (!view?.has_finished()) return;
  clearInterval(timer);
  const canvas = view.export().canvas;
  const image = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const columns = Object.entries(view.model.renderers[0].data_source.data);
  const sections = [...document.querySelectorAll("section, .tiles")];
  document.documentElement.dataset.seen = JSON.stringify({
    title: document.title,
    red: new Uint32Array(image.data.buffer).filter(pixel => pixel == 0xff2d45c2).length,
    bars: Object.fromEntries(columns.map(([name, values]) => [name, [...values]])),
    fetched: performance.getEntriesByType("resource").map(entry => entry.name),
    injected: document.querySelectorAll("#groups b, #contributors b, #warnings i, h2 + p *").length,
    ...Object.fromEntries(sections.map(section => [section.id || "tiles", section.innerText])),
  });
}, 50);
</script>"""

pytestmark = pytest.mark.skipif(BROWSER is None, reason="there is no Chromium on PATH")


def seen_in_browser(page):
    page.write_text(page.read_text("utf-8") + PROBE, "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={page.parent / 'profile'}"
    done = subprocess.run(
        [BROWSER, *FLAGS.split(), *as_root, profile, page.as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    console = [line for line in done.stderr.splitlines() if "CONSOLE" in line and "log level" not in line]
    assert not console
    seen = json.loads(html.unescape(re.search(r'<html lang="en" data-seen="(.*?)"', done.stdout)[1]))
    assert seen["red"] > 500 and not seen["fetched"] and not seen["injected"]
    return seen


def thousands(amount):
    return f"{amount / 1e3:,.2f}".replace("-", "\N{MINUS SIGN}")


def test_the_report_of_a_var_run(drawn, command, tmp_path):
    command("report", drawn.path, "--risk-classes", "--capital", "--output", tmp_path / "report.html")
    seen = seen_in_browser(tmp_path / "report.html")
    assert seen["title"] == "Market risk report, 2025-06-30"
    bars = list(zip(seen["bars"]["count"], seen["bars"]["right"], strict=True))
    assert sum(count for count, _ in bars) == 3000
    assert sum(count for count, right in bars if right <= -drawn.value_at_risk[0] / 1e3) == 301  # ORE's rank
    assert all(thousands(figure) in seen["tiles"] for figure in drawn.summary().loc["total"])
    assert all(thousands(figure) in seen["groups"] for figure in drawn.group_value_at_risk.ravel())
    assert "<b>" in seen["groups"] and "=1+1" in seen["groups"] and "Diversification" in seen["classes"]
    assert (
        SCRIPT in seen["contributors"]
        and thousands(drawn.contributions()["ES 99%"].max()) in seen["contributors"]
    )
    assert thousands(drawn.total_pnl.min()) in seen["worst"]
    assert all(thousands(figure) in seen["capital"] for figure in drawn.capital().to_numpy().ravel())
    assert thousands(-drawn.value_at_risk[1]) in seen["biting"] and "spot/SPX" in seen["biting"]
    for by in ("module", "curve"):
        assert all(thousands(effect) in seen["worst"] for effect in drawn.tail(count=10, by=by)["effect"])
    assert "<i>old" in seen["warnings"]
    assert all(digest in seen["provenance"] for digest in drawn.facts["input_hashes"].values())


def test_the_report_of_stresses(stressed, tmp_path):
    stressed.report(tmp_path / "report.html")
    seen = seen_in_browser(tmp_path / "report.html")
    assert dict(zip(seen["bars"]["name"], seen["bars"]["pnl"], strict=True)) == pytest.approx(
        dict(zip(stressed.scenario, stressed.total_pnl / 1e3, strict=True))
    )
    assert "<b>$$crash$$" in seen["worst"] and "VaR" not in seen["tiles"] + seen["groups"] + seen["chart"]
