"""Kernels that other processes compile ahead."""

import os
import sys

import numpy as np
import pytest

from riskcl import cache
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.errors import DeviceError
from riskcl.kernels.device.runtime import Runtime
from tests.scheduler.runs import wait_until

SOURCE = "kernel void scale(global int *x, const int more) { if (!get_global_id(0)) *x = *x * BY + more; }"


@pytest.fixture
def runtime(tmp_path, monkeypatch):
    runtime = Runtime(choose_devices()[0])
    monkeypatch.setenv("RISKCL_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    return runtime


def compiled_ahead(runtime):
    sources = [(SOURCE, 2), (SOURCE, 3), ("not OpenCL", 0)]
    recipes = [runtime.recipe(source, "single", "single", 1, BY=by) for source, by in sources]
    runtime.compile_ahead(recipes)
    return recipes


def assert_all_work_but_the_last(runtime, recipes):
    with runtime.in_use():
        number, shape = runtime.upload(np.ones(1, np.int32)), (runtime.group, 1)
        for recipe in recipes[:2]:
            runtime.launch(runtime.kernel_of("scale", recipe), shape, shape, number, 1)
        assert runtime.download(number, (1,), np.int32) == [10]
    with pytest.raises(DeviceError, match="error"), runtime.in_use():
        runtime.kernel_of("scale", recipes[2])


def test_another_process_fills_the_cache(runtime):
    recipes = compiled_ahead(runtime)
    wait_until(lambda: all(cache.holds(runtime._cache_key(recipe)) for recipe in recipes[:2]))
    assert not runtime._programs
    assert_all_work_but_the_last(runtime, recipes)


@pytest.mark.parametrize("script", [None, "exit 1", "echo; read recipe; exit 1"])
def test_a_process_that_fails_costs_only_time(runtime, tmp_path, monkeypatch, script):
    monkeypatch.setattr(sys, "executable", str(python := tmp_path / "python"))
    if script:
        python.write_text(f"#!/bin/sh\n{script}\n")
        python.chmod(0o755)
    recipes = compiled_ahead(runtime)
    if script and "read" in script:
        wait_until(lambda: runtime._compilers._begun)
    assert_all_work_but_the_last(runtime, recipes)
