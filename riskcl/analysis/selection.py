"""From the names that a user gives to positions in a run, and from instruments to groups."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from riskcl.analysis.run import Run
from riskcl.arrays import Floats, Ints, Texts
from riskcl.book.groups import TOTAL, Groups, shown_group
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.risk.measures import tail_length

Names: TypeAlias = str | int | Iterable[str | int]
By: TypeAlias = str | Sequence[str]
Hierarchies: TypeAlias = tuple[Sequence[str], Sequence[Sequence[str]]]  # group_by and also_by
_HINTS = 5  # each compares a name with every known one


def as_texts(names: Names) -> list[str]:
    return [str(name) for name in ([names] if isinstance(names, str) or not np.iterable(names) else names)]


def instruments_named(run: Run, ids: Names) -> Ints:
    wanted, known, faults = as_texts(ids), run.file["instrument"], Faults()
    found = pd.Index(known, dtype=object).get_indexer(wanted)
    for count, at in enumerate(np.flatnonzero(found < 0)):
        hint = suggestion(wanted[at], known) if count < _HINTS else ""
        faults.add(f"{run.file.path}: there is no instrument {wanted[at]!r}{hint}")
    faults.raise_if_any()
    return found


def scenarios_named(run: Run, names: Names) -> Ints:
    """By label. `#7` is the one at position 7, as is `7` where scenarios have no labels."""
    wanted, faults, found = as_texts(names), Faults(), []
    labels = run.file["scenario"] if run.file.has_scenario_labels else np.zeros(0, object)
    matches: dict[str, list[int]] = {}
    for at in np.flatnonzero(pd.Index(labels, dtype=object).isin(wanted)).tolist():
        matches.setdefault(labels[at], []).append(at)
    for name in wanted:
        number = name.removeprefix("#")
        if len(positions := matches.get(name, [])) == 1:
            found += positions
        elif positions:
            choices = listing(f"#{at}" for at in positions)
            faults.add(f"{run.file.path}: several scenarios have the label {name!r}; name one of {choices}")
        elif number.isdecimal() and int(number) < run.count and (number != name or not len(labels)):
            found.append(int(number))
        else:
            known = f"0 to {run.count - 1}"
            if len(labels):
                known = f"labelled {listing(labels[:3], 3)} and so on, or by position #0 to #{run.count - 1}"
            faults.add(f"{run.file.path}: there is no scenario {name!r}; they are {known}")
    faults.raise_if_any()
    return np.array(found, np.int64)


def group_names(run: Run) -> list[str]:
    return [*run.file["group"], TOTAL] if "group" in run.file else [TOTAL]


def group_row(run: Run, group: str) -> int:
    if group not in (names := group_names(run)):
        if len(alike := [name for name in names if shown_group(name) == group]) == 1:
            return names.index(alike[0])
        ends, shown = [f"{mark}{group}".casefold() for mark in "=/"], list(map(shown_group, names))
        inner = [repr(name) for end in ends for name in shown if name.casefold().endswith(end)]
        hint = f" (did you mean {' or '.join(inner[:3])}?)" if inner else suggestion(str(group), names)
        raise InputError(f"{run.file.path}: there is no group {group!r}{hint}; they are {listing(names)}")
    return names.index(group)


def confidences(run: Run, answer: str) -> list[float]:
    if run.is_stress:
        raise InputError(
            f"{run.file.path}: is a run of named stresses, which has no VaR and so no {answer};"
            " drill down into a stress instead"
        )
    return run.file["confidence"].tolist()


def one_confidence(run: Run, answer: str, confidence: float | None) -> float:
    """By default the run's highest."""
    highest = max(confidences(run, answer))
    check_fraction("confidence", confidence := highest if confidence is None else confidence)
    return confidence


def around_var(run: Run, answer: str, confidence: float | None, window: int | None) -> tuple[float, int]:
    """A confidence, and the scenarios on each side of its VaR: by default a quarter of the tail."""
    confidence = one_confidence(run, answer, confidence)
    window = tail_length(run.count, confidence, run.tail_rule) // 4 if window is None else window
    check_count("window", window, 0)
    return confidence, window


def check_fraction(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name} is {value!r}; give a number between 0 and 1, such as 0.99")


def check_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} is {value!r}; give a whole number, at least {least}")


class Parts:
    """`by` is "instrument", "group" for the job's own hierarchies, or a label or hierarchy of labels."""

    def __init__(self, ids: Texts, labels: Mapping[str, Texts], hierarchies: Hierarchies, by: By) -> None:
        self.groups: Groups | None = None
        if by == "instrument":
            self.index = pd.Index(ids, name="instrument")
            return
        if by != "group":
            hierarchies = as_texts(by), ()
            if unknown := [name for name in as_texts(by) if name not in labels]:
                known = ", ".join(["instrument", "group", *labels])
                raise InputError(
                    f"the run kept no label {listing(map(repr, unknown))}; sum by one of {known}"
                )
        self.groups = Groups.by(labels, len(ids), *hierarchies)
        self.index = pd.Index([*self.groups.names, TOTAL], name="group")

    def sums(self, figures: Floats) -> Floats:
        """From figure x instrument to figure x index."""
        if self.groups is None:
            return figures
        return np.array([self.groups.sums(row) for row in figures]).reshape(len(figures), len(self.index))


class Grouping(Parts):
    """Of a run's instruments, or some of them."""

    def __init__(self, run: Run, by: By, instruments: Ints | None = None) -> None:
        chosen = slice(None) if instruments is None else instruments
        labels = {} if by == "instrument" else {name: at[chosen] for name, at in run.model.labels.items()}
        super().__init__(
            run.file["instrument"][chosen], labels, (run.facts["group_by"], run.facts["also_by"]), by
        )
