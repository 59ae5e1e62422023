import re
import tomllib
from pathlib import Path

import pytest

from riskcl.config.root import Config

DOCS = Path(__file__).parents[2] / "docs"
PAGES = "".join((DOCS / f"{page}.md").read_text() for page in ("market", "extrapolation", "scenarios"))


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", PAGES, re.DOTALL), ids=lambda text: "")
def test_each_example_is_a_valid_part_of_a_config(example):
    keys = tomllib.loads(example)
    market = {"file": "market.csv", **keys.get("market", {})}
    scenarios = keys.get("scenarios", {"file": "scenarios.csv"})
    source = scenarios.get("source", "file" if "file" in scenarios else "stress")
    sections = {
        "portfolio": {"file": "book.csv"},
        "market": market,
        "scenarios": {**scenarios, "source": source},
    }
    config = Config.model_validate({"valuation_date": "2025-06-30", "currency": "USD", **sections})
    assert config.scenarios.source == source
