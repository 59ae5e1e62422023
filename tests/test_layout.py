"""The import rule of docs/architecture.md."""

import ast
import re
import subprocess
import sys
from pathlib import Path

from riskcl.config.root import load_config
from riskcl.examples.write import write_example
from riskcl.job.loading import load_job
from riskcl.job.plan import plan_job
from riskcl.scheduler.graph import PackedJob

ROOT = Path(__file__).parent.parent
ONLY_IN = {
    "pyopencl": "kernels",
    "dask": "scheduler",
    "distributed": "scheduler",
    "h5py": "io",
    "openpyxl": "io",
    "python_calamine": "io",
    "pyarrow.csv": "io",
    "pyarrow.parquet": "io",
    "tomllib": "config",
}


def documented_levels():
    """Each top-level module's row in the table of the layout."""
    layout = (ROOT / "docs/architecture.md").read_text().split("## Layout")[1].split("\n## ")[0]
    rows = [line.split("|")[1] for line in layout.splitlines() if line.startswith("| `")]
    return {name: level for level, row in enumerate(rows) for name in re.findall(r"`(\w+)(?:/|\.py)`", row)}


def imports():
    """(file, its top-level module, a name that it imports), inside functions too."""
    for path in sorted((ROOT / "riskcl").rglob("*.py")):
        home = path.relative_to(ROOT / "riskcl").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, home, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, home, f"{node.module}.{alias.name}") for alias in node.names)


def test_the_docs_list_every_package_and_module():
    present = {path.stem for path in (ROOT / "riskcl").iterdir() if path.suffix in ("", ".py")}
    assert set(documented_levels()) == {name for name in present if not name.startswith("__")}


def test_a_package_imports_only_what_stands_above_it():
    levels = documented_levels()
    upward = [
        f"{path} imports {name}"
        for path, home, name in imports()
        if home in levels and name.startswith("riskcl.") and levels.get(name.split(".")[1], -1) > levels[home]
    ]
    assert upward == []


def test_each_library_stays_in_its_package():
    strays = [
        f"{path} imports {name}"
        for path, home, name in imports()
        for library, owner in ONLY_IN.items()
        if f"{name}.".startswith(f"{library}.") and home != owner
    ]
    assert strays == []


def test_help_imports_no_heavy_library():
    script = "import sys, riskcl.cli as c; c.riskcl(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {"numpy", "pandas", "distributed", "pyopencl", "pydantic"}.isdisjoint(loaded.split())


def imported_by(*modules):
    script = f"import sys, {', '.join(f'riskcl.{module}' for module in modules)}; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return set(done.stdout.split())


def test_the_driver_imports_no_opencl_and_no_dask_before_it_connects():
    loaded = imported_by("results", "exposure.sources", "scheduler.batch")
    assert "pandas" in loaded and not loaded & {"pyopencl", "dask", "scipy"}


def test_a_worker_unpacks_a_job_without_the_config(tmp_path):
    job = load_job(load_config(write_example("insurer", tmp_path, 60, 100)))
    packed = PackedJob(job, plan_job(job), None)
    assert not any(b"riskcl.config" in bytes(parcel) for parcel in (packed.common, *packed.parcels))


def test_a_worker_imports_nothing_that_reads_tables():
    loaded = imported_by("pricing.pricer", "scheduler.tasks")
    assert "pyopencl" in loaded and not loaded & {"pandas", "pyarrow", "pydantic", "h5py", "scipy"}
