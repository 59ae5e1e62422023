import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from riskcl import InputError
from riskcl.kernels.device import choice
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.description import Device
from riskcl.kernels.device.platforms import opencl_devices
from riskcl.kernels.device.runtime import runtime_of
from riskcl.kernels.device.selftest import self_tested
from riskcl.kernels.source import kernel_source
from tests.jobs import cli

# Stands in for a faulty runtime: the self-test's own process meets the fault, in the kernel that it builds.
FAULTY_RUNTIME = """
import pyopencl
Program = pyopencl.Program
def faulty(context, *rest):
    if isinstance(rest[0], str):
        rest = (rest[0].replace("for (int i = 0; i < ANSWERS; i++) answers[i * GROUP + item] = results[i];",
            "for (int i = 0; i < ANSWERS; i++) answers[i * GROUP + item] = results[i]; if (WIDTH > %d) %s;"),)
    return Program(context, *rest)
pyopencl.Program = faulty
"""


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    """The device at width 2, under a runtime that does `fault` at widths above `widest_good`."""

    def make(widest_good, fault):
        device = replace(choose_devices()[0], width=2, has_double=False, driver=str(tmp_path))
        (tmp_path / "sitecustomize.py").write_text(FAULTY_RUNTIME % (widest_good, fault))
        monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
        monkeypatch.setenv("RISKCL_CACHE_DIR", str(tmp_path / "cache"))
        return self_tested(device)

    return make


def test_a_crash_narrows_the_width(faulty):
    tested = faulty(1, "answers[(size_t)1 << 40] = 1")
    assert (tested.usable, tested.width) == (True, 1)
    assert "narrowed from width 2" in tested.problem


def test_wrong_answers_at_every_width_set_the_device_aside(faulty):
    tested = faulty(0, "answers[9 * GROUP + item] = 2")
    assert not tested.usable
    assert "erfc" in tested.problem and "gave 2" in tested.problem


def test_pocl_inlines_its_built_in_functions(tmp_path, monkeypatch):
    if "Portable Computing Language" not in choose_devices()[0].platform:
        pytest.skip("only PoCL leaves its kernels as libraries")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    monkeypatch.setenv("RISKCL_CACHE_DIR", str(tmp_path / "riskcl"))
    subprocess.run([sys.executable, "-m", "riskcl", "devices"], check=True, capture_output=True)
    libraries = list(tmp_path.rglob("known_answers.so"))
    assert libraries
    assert not [path for path in libraries if b"_cl_fma" in path.read_bytes()]


def test_devices_lists_each_self_test():
    assert "self-test: passed at vector width" in cli("devices").stdout
    assert any(device["usable"] for device in json.loads(cli("devices", "--json").stdout))


def test_with_no_runtime_the_message_says_what_to_install(tmp_path):
    # PoCL offers no device when asked for one that it lacks, and the loader is shown no other runtime.
    environment = {
        **os.environ,
        "OCL_ICD_VENDORS": str(tmp_path),
        "OCL_ICD_FILENAMES": "",
        "POCL_DEVICES": "none",
    }
    assert "apt install pocl-opencl-icd" in cli("devices", status=1, env=environment).stderr


def test_an_unknown_device_is_bad_input():
    with pytest.raises(InputError, match="no OpenCL device matches 'abacus'"):
        choose_devices("abacus")


@pytest.fixture
def machine(monkeypatch):
    """Describes the devices of a machine that is not to hand. Those named "faulty" fail their self-test."""

    def describe(*changes):
        plain = Device(0, "", "runtime", "1", is_gpu=True, has_double=True, memory=8 << 30, width=4)
        devices = [replace(plain, index=index, **own) for index, own in enumerate(changes)]
        monkeypatch.setattr(choice, "_untested", lambda: devices)
        monkeypatch.setattr(choice, "self_tested", lambda each: replace(each, usable=each.name != "faulty"))

    return describe


@pytest.mark.parametrize("platform", ["runtime", "another"])
def test_a_discrete_gpu_is_preferred_to_an_integrated_one_with_more_memory(machine, platform):
    integrated = {"name": "Iris", "is_integrated": True, "memory": 64 << 30, "platform": platform}
    machine(integrated, {"name": "card"}, {"name": "card"})
    assert [device.index for device in choose_devices()] == [1, 2]
    assert [device.index for device in choose_devices("iris")] == [0]
    machine(integrated, {"name": "faulty"}, {"is_gpu": False})
    assert [device.index for device in choose_devices()] == [0]


def test_a_cpu_under_several_runtimes_is_listed_once(machine):
    machine(*({"name": name, "is_gpu": False} for name in ("faulty", "pthread-Xeon", "cpu-Xeon")), {})
    assert [device.index for device in choice.all_devices()] == [3, 1]
    assert choose_devices("cpu")[0].index == 1


def test_a_device_is_described_as_it_reports_itself():
    device = choose_devices()[0]
    assert device.local_memory == opencl_devices()[device.index].local_mem_size
    assert device.is_gpu or not device.is_integrated


def test_philox_gives_its_published_answer():
    """Random123's known-answer vector for philox4x32-10, on the digits of pi."""
    probe = """
    kernel void probe(global uint *words) {
        vuint word[4] = {words[0], words[1], words[2], words[3]};
        philox(word, 0xa4093822u, 0x299f31d0u);
        for (int i = 0; i < 4; i++) words[i] = word[i];
    }"""
    runtime = runtime_of(choose_devices()[0])
    with runtime.in_use():
        source = kernel_source("random.cl") + probe
        kernel = runtime.kernel("probe", source, "single", "single", 1)
        words = runtime.upload(np.array([0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], np.uint32))
        runtime.launch(kernel, (1,), (1,), words)
        assert runtime.download(words, (4,), np.uint32).tolist() == [
            0xD16CFE09,
            0x94FDCCEB,
            0x5001E420,
            0x24126EA1,
        ]
