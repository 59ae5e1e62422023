import os
import shutil
import subprocess
import sys

import pytest

from riskcl import cache
from riskcl.kernels.device.choice import choose_devices

SETTINGS = ("RISKCL_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME", "PYOPENCL_NO_CACHE")
# One small kernel stands for a job's many, in a process of its own, as a worker is.
DOUBLING = """
import os
import numpy as np
from riskcl.kernels.device.choice import _untested
from riskcl.kernels.device.runtime import Runtime
runtime = Runtime(_untested()[%d])
source = "kernel void twice(global int *x) { x[0] *= 2; }"
buffer = runtime.upload(np.array([21], np.int32))
with runtime.in_use():
    runtime.launch(runtime.kernel("twice", source, "single", "single", 1), (1,), (1,), buffer)
    print(runtime.download(buffer, (1,), np.int32)[0], os.environ.get("POCL_CACHE_DIR"))
"""
DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed inside": lambda content: content[:64] + bytes(len(content[64:])),
}


def assert_computes(**settings):
    environment = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    environment |= {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-c", DOUBLING % choose_devices()[0].index]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["42", str(settings.get("POCL_CACHE_DIR"))], done.stderr
    assert not done.stderr


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    home, folder = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("cache")
    assert_computes(HOME=home, RISKCL_CACHE_DIR=folder)
    return home, folder


def test_one_setting_moves_every_cache(filled):
    home, folder = filled
    assert files_in(folder) and not list(home.iterdir())


def test_a_sound_cache_is_used_again(filled):
    home, folder = filled
    written = {path: path.stat().st_mtime_ns for path in folder.rglob("twice.so")}
    assert_computes(HOME=home, RISKCL_CACHE_DIR=folder)
    assert written == {path: path.stat().st_mtime_ns for path in folder.rglob("twice.so")}


@pytest.mark.parametrize(
    ("damage", "files"), [("emptied", "*"), ("cut short", "*.bc"), ("zeroed inside", "*.so")]
)
def test_a_damaged_cache_is_rebuilt(filled, tmp_path, damage, files):
    folder = shutil.copytree(filled[1], tmp_path / "cache")
    damaged = [path for path in files_in(folder) if path.match(files)] or files_in(folder)
    for path in damaged:
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert_computes(RISKCL_CACHE_DIR=folder)
    assert all(path.read_bytes()[64:].strip(b"\0") for path in folder.rglob("twice.so"))


def test_pocls_own_setting_is_heeded_and_its_folder_mended(filled, tmp_path):
    """Without checksums, as an earlier version or a killed process leaves it."""
    own = shutil.copytree(filled[1] / "pocl", tmp_path / "own", ignore=shutil.ignore_patterns("*.sha256"))
    for path in files_in(own):
        path.write_bytes(b"")
    assert_computes(RISKCL_CACHE_DIR=tmp_path / "cache", POCL_CACHE_DIR=own)
    assert all(path.stat().st_size for path in own.rglob("twice.so"))


def test_a_home_that_cannot_be_written_costs_only_time(tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder in a file
    assert_computes(HOME=tmp_path / "file" / "home", TMPDIR=tmp_path)
    assert files_in(tmp_path / f"riskcl-cache-{os.getuid()}")


def test_a_temporary_cache_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    (unsafe := tmp_path / f"riskcl-cache-{os.getuid()}").mkdir()
    unsafe.chmod(0o777)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("RISKCL_CACHE_DIR", str(tmp_path / "file" / "cache"))
    cache.store("key", b"content")
    assert cache.load("key") == b"content" and not files_in(unsafe)


def test_a_damaged_entry_is_a_miss(tmp_path, monkeypatch):
    monkeypatch.setenv("RISKCL_CACHE_DIR", str(tmp_path))
    cache.store("key", b"content")
    assert (cache.load("key"), cache.load("other")) == (b"content", None)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.load("key") is None
