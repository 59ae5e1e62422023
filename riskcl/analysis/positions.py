"""What a reader needs to recognise a run's instruments: their main terms, their labels and their groups."""

from __future__ import annotations

import numpy as np
import pandas as pd

from riskcl.analysis.run import Run
from riskcl.arrays import Dates
from riskcl.book.groups import Groups
from riskcl.instruments.contracts import Batch
from riskcl.instruments.flows.rows import Rows
from riskcl.io.report.content import Hierarchy, Positions
from riskcl.market.dates import dates_after
from riskcl.tabular.names import find_name

_NO_DATE = np.datetime64("NaT", "D")


def positions(ids: pd.Index, *runs: Run) -> Positions:
    """Each id as the first of the runs that holds it has it. The groups are those of any of the runs."""
    terms = pd.concat(map(_terms, runs))
    labels = pd.concat(pd.DataFrame(run.model.labels, run.file["instrument"], dtype=object) for run in runs)
    labels, facts, is_first = labels.fillna(""), runs[0].facts, ~terms.index.duplicated()
    listed = labels[is_first].loc[ids]
    every = pd.concat([listed, labels[~is_first]])
    columns, hierarchies = {name: texts.to_numpy(object) for name, texts in every.items()}, []
    if all(run.facts[key] == facts[key] for run in runs for key in ("group_by", "also_by")):
        if main := facts["group_by"]:
            hierarchies.append(Hierarchy(main, Groups.by(columns, len(every), main)))
        hierarchies += [Hierarchy(own, Groups.by(columns, len(every), (), [own])) for own in facts["also_by"]]
    terms = terms[is_first].loc[ids].fillna("")
    terms = terms.loc[:, (terms != "").any()]
    shown = ["type" if name == "product" else name for name in terms]
    others = [name for name in dict.fromkeys([*facts["group_by"], *listed]) if not find_name(name, shown)]
    return Positions(terms, listed[others], hierarchies)


def _terms(run: Run) -> pd.DataFrame:
    """As text. They are empty for a file that holds no terms."""
    ids, contracts = run.file["instrument"], run.file.flows()
    product, currency, maturity = np.full((3, len(ids)), "", object)
    if contracts:
        product[:] = "(matured)"  # a trade that ended before the run keeps no terms
    for batch in contracts.batches if contracts else ():
        product[batch.instrument] = batch.product.replace("_", " ")
        currency[batch.instrument] = batch.terms["currency"]
        dates = _maturities(batch, np.datetime64(run.facts["valuation_date"]))
        maturity[batch.instrument] = np.where(np.isnat(dates), "", dates.astype(str))
    return pd.DataFrame({"product": product, "currency": currency, "maturity": maturity}, ids, dtype=object)


def _maturities(batch: Batch, today: np.datetime64) -> Dates:
    """An option's is its expiry, and that of listed payments is the last one's."""
    for term in ("expiry", "maturity", "delivery_date"):
        if term in batch.terms and batch.terms[term].dtype.kind == "M":
            return batch.terms[term].astype("datetime64[D]")
    last = np.full(len(batch.instrument), _NO_DATE)
    for rows in (flows for flows in batch.flows if isinstance(flows, Rows) and "amount" in flows.figures):
        if "date" in rows.figures:
            np.fmax.at(last, rows.owner, rows["date"])
        if "time" in rows.figures:
            np.fmax.at(last, rows.owner, dates_after(today, rows["time"]))
    return last
