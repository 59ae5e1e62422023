"""From [credit] to issuers that move with a job's scenarios."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from riskcl.book.credit import Copula, Credit
from riskcl.book.legs import Book
from riskcl.config.credit import CreditConfig
from riskcl.config.root import Config
from riskcl.config.scenarios import MonteCarloScenarios
from riskcl.errors import Faults, listing
from riskcl.instruments.terms.issuers import read_credit
from riskcl.io.tables.reading import read_table
from riskcl.market.factors import kind_of, spelt_alike
from riskcl.scenarios.credit_copula import FILE_SEED, has_independent_variables, in_copula
from riskcl.scenarios.monte_carlo import DrawnScenarios
from riskcl.scenarios.source import ScenarioSource

_SAMPLE, _LEAST_SAMPLE = 1024, 100  # scenarios of a file, whose drivers are judged
_STANDARD_ERRORS = 5


def load_credit(section: CreditConfig, faults: Faults) -> Credit:
    own = Faults()
    credit = read_credit(read_table(section.issuers, own), read_table(section.transitions, own))
    for warning in own.warnings:
        faults.warn(warning)
    return credit


def seed_of(config: Config) -> int:
    if config.credit and config.credit.seed is not None:
        return config.credit.seed
    return config.scenarios.seed if isinstance(config.scenarios, MonteCarloScenarios) else FILE_SEED


def moving_with(book: Book, config: Config, scenarios: ScenarioSource, faults: Faults) -> Book:
    """The book, with issuers whose ratings those scenarios decide."""
    if book.credit is None or config.credit is None:
        return book
    if scenarios.is_stress:
        faults.warn("[credit] has no effect on named stresses: no issuer moves or defaults in them")
        return book.without_credit()
    generator = scenarios.generator if isinstance(scenarios, DrawnScenarios) else None
    degrees = (
        config.scenarios.degrees_of_freedom if isinstance(config.scenarios, MonteCarloScenarios) else None
    )
    name = str(config.credit.issuers.file)
    credit = in_copula(book.credit, name, scenarios.columns, seed_of(config), generator, degrees)
    if generator is None and credit.copula:
        _judge_drivers(credit.copula, scenarios, faults)
    return replace(book, credit=credit)


def _judge_drivers(copula: Copula, scenarios: ScenarioSource, faults: Faults) -> None:
    """The matrix's probabilities hold only if they are independent standard normals."""
    if scenarios.count < _LEAST_SAMPLE or not len(copula.columns):
        return
    chosen = np.unique(np.linspace(0, scenarios.count - 1, _SAMPLE).astype(np.int64))
    drivers = np.asarray(scenarios.take(chosen))[:, copula.columns].astype(np.float64)
    products, means, same = drivers.T @ drivers / len(chosen), drivers.mean(axis=0), np.eye(drivers.shape[1])
    limit, deviations = _STANDARD_ERRORS / np.sqrt(len(chosen)), drivers.std(axis=0)
    is_odd = (np.abs(means) > limit) | (np.abs(products - same) > limit * np.sqrt(1 + same)).any(axis=1)
    if odd := [
        f"{scenarios.columns[copula.columns[at]]} (mean {means[at]:.2g}, deviation {deviations[at]:.2g})"
        for at in np.flatnonzero(is_odd)
    ]:
        faults.warn(
            f"{scenarios.name}: [credit] takes its drivers as independent standard normals, which these"
            f" are not: {listing(odd, 4)}. So issuers do not move with the matrix's probabilities"
        )


def replay_warning(book: Book, config: Config, scenarios: ScenarioSource) -> str | None:
    """Why a file of these scenarios would not move the issuers as the job does."""
    copula = book.credit and book.credit.copula
    if not (copula and config.credit and isinstance(scenarios, DrawnScenarios)):
        return None
    means, deviations = scenarios.moments()
    odd = [
        scenarios.columns[at]
        for at in copula.columns.tolist()
        if kind_of(spelt_alike(scenarios.columns[at])) != "driver"
        or (means[at], deviations[at]) != (0, 1)
        or scenarios.margins[at].degrees_of_freedom
        or scenarios.margins[at].quantiles
        or scenarios.margins[at].is_log_return
    ]
    reasons = {
        "a file does not hold the mixing of Student's t copula": copula.degrees_of_freedom is not None,
        f"issuers load on {listing(odd, 4)}, and a file offers only standard normal drivers": bool(odd),
        "issuers load on factors that are correlated, and a file's are taken as independent": (
            not has_independent_variables(copula, scenarios.generator)
        ),
    }
    if found := [reason for reason, holds in reasons.items() if holds]:
        return f"the file will not give this job's defaults and migrations, nor its P&L: {'; '.join(found)}"
    if config.credit.seed is None and copula.seed != FILE_SEED:
        return f"the file gives this job's defaults and migrations only with [credit] seed = {copula.seed}"
    return None
