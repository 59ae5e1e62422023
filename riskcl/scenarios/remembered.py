"""Small tables that are made with `scipy.special`, which takes far longer to import than they do to make."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from functools import wraps
from typing import TypeVarTuple

import numpy as np

from riskcl import cache
from riskcl.arrays import Array
from riskcl.identity import code_digest

Arguments = TypeVarTuple("Arguments")


def remembered(make: Callable[[*Arguments], Array]) -> Callable[[*Arguments], Array]:
    """Keeps each result in the cache on disk. It must depend on the arguments alone."""

    @wraps(make)
    def table(*arguments: *Arguments) -> Array:
        import scipy

        versions = code_digest(), scipy.__version__, np.__version__
        key = f"{make.__module__}.{make.__name__} {versions} {pickle.dumps(arguments).hex()}"
        if (content := cache.load(key)) is None:
            np.save(stored := io.BytesIO(), make(*arguments))
            cache.store(key, content := stored.getvalue())
        return np.load(io.BytesIO(content))

    return table
