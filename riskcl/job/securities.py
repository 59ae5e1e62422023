"""Holdings joined to their securities' terms, as [portfolio] terms asks."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from riskcl.arrays import Ints, Texts
from riskcl.config.portfolio import TermsFile
from riskcl.errors import InputError, listing, suggestion
from riskcl.instruments.portfolio import Holdings, term_columns
from riskcl.tabular.joined import Joined, Part, are_alike
from riskcl.tabular.names import find_name
from riskcl.tabular.table import Table

Masters = Sequence[tuple[TermsFile, Table]]
_BY_SECURITY = ("cashflows", "schedules", "calls")  # side tables whose rows may name a security


def joined(holdings: Holdings, masters: Masters, id_from: Sequence[str]) -> Holdings:
    tables = [_with_ids(table, id_from) for table in holdings.tables]
    sides = _by_holding(holdings.side_tables, tables, masters)
    tables = [_with_terms(table, masters, holdings.labels, holdings.ignore_columns) for table in tables]
    return replace(holdings, tables=tables, side_tables=sides)


def _with_ids(holdings: Table, columns: Sequence[str]) -> Table:
    """A table that has no ids gets them from these columns, as in Growth/912828ZZ6."""
    if "id" in holdings or not columns or not holdings.require_columns(*columns):
        return holdings
    ids = ["/".join(filter(None, cells)) for cells in zip(*map(holdings.texts, columns), strict=True)]
    return replace(holdings, frame=holdings.frame.assign(id=pd.array(ids, "string")))


def require_keys(holdings: Sequence[Table], masters: Masters) -> None:
    for file, master in masters:
        if not any(file.on in table for table in holdings):
            raise InputError(
                f"{holdings[0].name}: no column {file.on!r}{suggestion(file.on, holdings[0].columns)} by"
                f' which to find its terms in {master.name}; name one, as in terms.on = "cusip"'
            )


def _with_terms(
    holdings: Table, masters: Masters, labels: Collection[str], ignored: Collection[str]
) -> Table:
    """Only the columns that a job reads must agree, and only in the rows of securities that it holds."""
    masters = [(file, master) for file, master in masters if file.on in holdings]
    if not masters or not len(holdings):
        return holdings
    headers = holdings.all_headers().union(*(master.all_headers() for _, master in masters))
    wanted = {*term_columns(), *labels, "issuer"} - {"id"}

    def read_columns(table: Table) -> list[str]:
        return [column for column in table.columns if find_name(column, wanted)]

    def unignored(table: Table) -> Table:
        """A column that is ignored by its full name must not fill another table's."""
        kept = ["id", *labels]
        return table.without(
            [at for at in table.columns if table.header(at) in ignored and not find_name(at, kept)]
        )

    holdings = unignored(holdings)
    parts, found = [Part(holdings, np.arange(len(holdings)))], np.ones(len(holdings), bool)
    for file, master in masters:
        master, keys = unignored(_keyed(master, holdings, file.on)), holdings.texts(file.on)
        positions = _positions(master, keys, read_columns(master))
        if not file.optional:
            is_missing = (positions < 0) & (keys != "")
            problem = f"is not in {master.name}; add its row there, or set optional = true for that table"
            holdings.reject(is_missing, file.on, problem)
            found &= ~is_missing
        parts.append(Part(master, positions))
    for first, second in combinations(parts, 2):
        for column in read_columns(first.table):
            if find_name(column, read_columns(second.table)):
                _require_agreement(first, second, column)
    if not found.all():
        holdings.faults.raise_if_any()  # or each of their terms would be reported as empty
    return replace(Joined.of(holdings, parts[1:]), left_out=headers.intersection(ignored))


def _keyed(master: Table, holdings: Table, on: str) -> Table:
    """With its key as its id."""
    key = next(filter(None, map(master.find, [on, holdings.header(on), "id"])), None)
    if key is None:
        raise InputError(
            f"{master.name}: no column {on!r} names each security; its columns are"
            f' {listing(master.columns, 20)}. Map one with columns = {{ {on} = "..." }}'
        )
    keyed = master.without([key, "id"])
    frame = keyed.frame.assign(id=master.frame[key])
    return replace(keyed, frame=frame, headers={**master.headers, "id": master.header(key)})


def _positions(master: Table, keys: Texts, columns: Sequence[str]) -> Ints:
    """Of each key's row, or else -1. A row that is only repeated gets a warning."""
    ids = master.texts("id")
    first = pd.Series(np.arange(len(ids)), ids)
    first = first[~first.index.duplicated() & (ids != "")]
    repeats = np.flatnonzero(pd.Index(ids).duplicated() & pd.Index(ids).isin(keys) & (ids != ""))
    earlier, later = master.take(first[ids[repeats]].to_numpy()), master.take(repeats)
    differ = np.zeros(len(repeats), bool)
    for column in columns if len(repeats) else ():
        differs = ~are_alike(earlier, later, column)
        later.reject(
            differs,
            column,
            lambda at, column=column: (  # type: ignore[misc]
                f"differs from {earlier.texts(column)[at]!r} in row {earlier.frame.index[at]}, which has the"
                " same id; keep one row"
            ),
        )
        differ |= differs
    for at in np.flatnonzero(~differ).tolist():
        master.faults.warn(
            f"{later.locate(at, 'id')} repeats row {earlier.frame.index[at]}, with the same terms",
            topic=f"{master.name}: repeats",
        )
    return first.reindex(keys, fill_value=-1).to_numpy()


def _require_agreement(first: Part, second: Part, column: str) -> None:
    pairs = np.column_stack([first.positions, second.positions])
    pairs = np.unique(pairs[(pairs >= 0).all(axis=1)], axis=0)
    one, other = first.table.take(pairs[:, 0]), second.table.take(pairs[:, 1])
    one.reject(
        one.filled(column) & other.filled(column) & ~are_alike(one, other, column),
        column,
        lambda at: f"conflicts with {other.locate(at, column)}; correct one, or leave it empty",
    )


def _by_holding(sides: Mapping[str, Table], holdings: Sequence[Table], masters: Masters) -> dict[str, Table]:
    """A side row that names a security serves each holding of it that has no rows of its own there."""
    if not masters:
        return dict(sides)
    sides, ids = dict(sides), np.concatenate([table.texts("id") for table in holdings])
    held, known = [], [np.zeros(0, object)]
    for file, master in masters:
        if table := next((each for each in holdings if file.on in each), None):
            keys = np.concatenate([each.texts(file.on) for each in holdings])
            held.append(pd.DataFrame({"key": keys, "id": ids})[keys != ""])
            known.append(_keyed(master, table, file.on).texts("id"))
    for name in _BY_SECURITY if held else ():
        if (side := sides.get(name)) is None or (column := side.find("id")) is None:
            continue
        rows = pd.DataFrame({"key": side.texts("id"), "position": np.arange(len(side))})
        links = pd.concat(held).drop_duplicates()
        links = links[(links["key"] == links["id"]) | ~links["id"].isin(rows["key"])]
        is_security = rows["key"].isin(np.concatenate(known)) & (rows["key"] != "")
        is_own = ~is_security | rows["key"].isin(ids) & ~rows["key"].isin(links["key"])
        rows = pd.concat([rows[is_own].assign(id=rows["key"]), rows[~is_own].merge(links, on="key")])
        side = side.take(rows["position"].to_numpy())
        sides[name] = replace(side, frame=side.frame.assign(**{column: pd.array(rows["id"], "string")}))
    return sides
