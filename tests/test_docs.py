"""The examples and the links of README.md and docs/. A fence with `no-test` after its language is not run."""

import importlib
import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner

import riskcl
from riskcl import cli
from riskcl.examples.write import write_example

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^( *)```(?P<kind>[^\n]*)\n(?P<code>.*?)^\1```", re.MULTILINE | re.DOTALL)
FILE = re.compile(r"\.(toml|h5|csv|xlsx|parquet)$")


def examples(page):
    """Compiled Python, which keeps the page's line numbers, and the arguments of riskcl commands."""
    text = (ROOT / page).read_text("utf-8")
    for fence in FENCE.finditer(text):
        kind, code = fence["kind"].strip(), re.sub(f"(?m)^{fence[1]}", "", fence["code"])
        if kind == "python":
            yield compile("\n" * text.count("\n", 0, fence.start("code")) + code, str(ROOT / page), "exec")
        elif kind in ("sh", "console"):
            for line in re.findall(r"(?m)^(?:\$ )?(riskcl .*)", code.replace("\\\n", " ")):
                for command in (shlex.split(part, comments=True) for part in line.split("&&")):
                    if command[:1] == ["riskcl"] and {"worker", "--scheduler"}.isdisjoint(command):
                        yield command[1:]


def has_its_files(arguments):
    read = [word for before, word in pairwise(arguments) if FILE.search(word) and before != "--output"]
    return all(Path(word.rpartition("=")[2]).exists() for word in read)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    riskcl.run(write_example("demo", folder, scenarios=2000)).close()
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))])
def test_the_examples_run(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "job"))
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        if not isinstance(example, list):
            exec(example, namespace)
        elif has_its_files(example):
            done = CliRunner().invoke(cli.riskcl, example, catch_exceptions=False)
            assert done.exit_code == 0, f"riskcl {shlex.join(example)}\n{done.output}"


def prose(path):
    return FENCE.sub("", path.read_text("utf-8"))


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    path, broken = ROOT / page, []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(path)):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_kubernetes_recipe_calls_what_dask_ships_and_gives_gpus_to_workers_alone():
    text = (ROOT / "docs/clusters.md").read_text("utf-8").split("### Kubernetes")[1]

    def make_cluster_spec(resources, worker_command, **rest):
        """What dask-kubernetes 2026.3 gives, without its dozen libraries."""
        commands = {"scheduler": ["dask-scheduler", "--host", "0.0.0.0"], "worker": worker_command}
        pods = {
            role: {"containers": [{"args": args, "resources": resources}]} for role, args in commands.items()
        }
        return {"spec": {role: {"spec": pod} for role, pod in pods.items()}}

    recipe, code = {"make_cluster_spec": make_cluster_spec}, FENCE.search(text)["code"]
    exec(code[code.index("spec =") : code.index("with KubeCluster")], recipe)
    for role in ("scheduler", "worker"):
        [container] = recipe["spec"]["spec"][role]["spec"]["containers"]
        program, command, *options = container["args"]
        assert (program, command) == ("dask", role)
        importlib.import_module(f"distributed.cli.dask_{role}").main.make_context(role, options)
        assert ("nvidia.com/gpu" in container["resources"]["limits"]) == (role == "worker")
