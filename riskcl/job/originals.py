"""The input files of a finished run. None is used unless its hash is the one that the run recorded."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from riskcl.config.portfolio import PortfolioConfig
from riskcl.config.root import Config
from riskcl.config.section import paths_in
from riskcl.config.toml import parse_toml
from riskcl.errors import Faults, InputError
from riskcl.io.hashes import file_hash
from riskcl.io.tables.reading import read_table
from riskcl.job.holdings import read_terms
from riskcl.job.plugins import load_plugins
from riskcl.job.scenarios.sources import open_scenarios
from riskcl.job.securities import Masters
from riskcl.market.market import Market
from riskcl.scenarios.source import ScenarioSource
from riskcl.tabular.table import Table


class Originals:
    """They are looked for where the run found them, and then beside the results, in case both have moved."""

    def __init__(self, facts: Mapping[str, Any], results: Path) -> None:
        self._keys, self._hashes = parse_toml(facts["config"]), facts["input_hashes"]
        self._folder, self._results = Path(facts["config_path"]).parent, results.absolute()
        self.config, self._inputs = self._config_in(self._folder)

    def _config_in(self, folder: Path) -> tuple[Config, list[Path]]:
        """The config as the run read it, whatever its file says now, and the inputs that it names."""
        context: dict[str, Any] = {"folder": folder, "inputs": []}
        keys = self._keys | {"output": {"file": self._results}, "compute": {}}
        try:
            return Config.model_validate(keys, context=context), context["inputs"]
        except ValidationError as error:
            raise InputError(f"{self._results}: this riskcl cannot read the run's config: {error}") from None

    def _checked(self, paths: Collection[Path], purpose: str) -> Config:
        """The config in a folder that holds these of its inputs unchanged."""
        refusals = []
        for folder in dict.fromkeys([self._folder, self._results.parent]):
            config, inputs = self._config_in(folder)
            found = dict(zip(self._inputs, inputs, strict=True))
            problems = [self._problem(found[path], os.path.relpath(path, self._folder)) for path in paths]
            if not any(problems):
                return config
            refusals.append("; ".join(filter(None, problems)))
        raise InputError(f"{purpose}, but {refusals[0]}. Restore the run's files, or run the job again")

    def _problem(self, path: Path, name: str) -> str:
        if not path.is_file():
            return f"{path} is missing"
        return "" if file_hash(path) == self._hashes.get(name) else f"{path} has changed since the run"

    def with_scenarios(self) -> Config:
        """The config in a folder that holds its file of paths unchanged."""
        return self._checked(set(paths_in(self.config.scenarios)), "this needs the run's paths")

    def scenarios(self, market: Market) -> ScenarioSource:
        context: dict[str, Any] = {"folder": self._folder, "inputs": []}
        PortfolioConfig.model_validate(self._keys["portfolio"], context=context)
        needed = Counter(self._inputs) - Counter(context["inputs"])  # one workbook may serve both
        config = self._checked(needed, "this needs scenarios that the results file does not hold")
        faults = Faults()
        source = open_scenarios(config, market, faults)
        faults.raise_if_any()
        return source

    def keys_from(self, folder: Path) -> dict[str, Any]:
        """The config's keys, for a file in another folder that names the same inputs."""
        home = self._folder if self._folder.is_dir() else self._results.parent
        inputs = set(self._config_in(home)[1])

        def moved(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: moved(each) for key, each in value.items()}
            if isinstance(value, list):
                return [*map(moved, value)]
            is_input = isinstance(value, str) and home / value in inputs and not os.path.isabs(value)
            return os.path.relpath(home.resolve() / value, folder.resolve()) if is_input else value

        return dict(moved(self._keys))

    def fixings(self, faults: Faults) -> list[Table]:
        paths = [source.file for source in self.config.portfolio.fixings]
        found = self._checked(paths, "the run's fixings would serve").portfolio.fixings
        return [read_table(source, faults) for source in found]

    def terms(self, faults: Faults) -> Masters:
        paths = [source.file for source in self.config.portfolio.terms]
        return read_terms(self._checked(paths, "these trades need the run's terms"), faults)

    def load_plugins(self) -> None:
        config = self._checked(self.config.portfolio.plugins, "these trades may need the run's plugins")
        load_plugins(config.portfolio.plugins)
