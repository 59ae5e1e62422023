"""Running the Python files that define users' own products."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from riskcl.errors import Faults
from riskcl.instruments.product import products
from riskcl.instruments.user_code import describe_error


def load_plugins(paths: Iterable[Path]) -> None:
    """Run each file, so that its products register themselves. Raises one InputError for all that fail."""
    faults = Faults()
    homes: dict[str, Path] = {}
    for path in dict.fromkeys(Path(path).resolve() for path in paths):
        before = dict(products())
        try:
            _run(path)
        except (Exception, SystemExit) as error:
            faults.add(f"the plugin {path.name} could not be loaded: {describe_error(error, str(path))}")
            continue
        added = [name for name, product in products().items() if product is not before.get(name)]
        if not added:
            faults.add(f"{path}: defines no product; put @register_product before each Product class")
        for name in added:
            if homes.setdefault(name, path) != path:
                faults.add(f"{path}: the type {name!r} is also defined in {homes[name]}; rename one")
    faults.raise_if_any()


def _run(path: Path) -> None:
    """From the source each time: an import could serve a stale copy of a file that was just edited."""
    module = ModuleType(f"riskcl_plugin_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
