"""Filling a page's template. Every text from a user's files is escaped."""

from __future__ import annotations

from typing import Any

import jinja2

from riskcl.errors import counted
from riskcl.io.report.content import module_title
from riskcl.risk.measures import percent


def filled(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("riskcl.io", "report/templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return environment.get_template(template).render(
        values, counted=counted, percent=percent, module=module_title
    )
