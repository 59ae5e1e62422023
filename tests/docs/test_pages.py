"""What the docs say of themselves and of the command line: fences, links, commands and options."""

import importlib
import re
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from riskcl import __version__, cli
from tests.docs.pages import FENCE, PAGES, ROOT, fences, text_of


@pytest.mark.parametrize("page", PAGES)
def test_each_fence_is_run_or_says_why_not(page):
    for fence in fences(page):
        place = f"{page}, line {fence.line}"
        if fence.note.startswith("run by "):
            assert Path(page).name in text_of(fence.note.removeprefix("run by ")), place
        elif fence.note:
            assert re.match(r"not run: \S", fence.note), place
        elif fence.kind in ("csv", "text"):  # a table, or what riskcl prints
            assert not re.search(r"(?m)^(\$ )?riskcl ", fence.code), place
        else:
            assert fence.kind in ("sh", "python", "toml"), place


@pytest.mark.parametrize("page", PAGES)
def test_commands_that_are_only_mentioned_exist_with_their_options(page):
    mentions = re.findall(r"`riskcl (\w[^`]*)`", prose(ROOT / page))
    mentions += [
        each for fence in fences(page) for each in re.findall(r"(?m)^riskcl (\w[^#&\n]*)", fence.code)
    ]
    for name, *words in map(str.split, mentions):
        command = cli.riskcl.get_command(None, name)
        assert command, name
        options = {"--help", *(flag for each in command.params for flag in each.opts + each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options, name


def test_the_help_gives_every_command_one_whole_line():
    text = CliRunner().invoke(cli.riskcl, ["--help"]).output
    modules = [path for path in (ROOT / "riskcl/cli").rglob("*.py") if "@click.command" in path.read_text()]
    assert sorted(re.findall(r"(?m)^  ([a-z]+)  +[A-Z].*\w\.$", text)) == sorted(
        path.stem for path in modules
    )


def test_the_help_gives_the_size_of_the_demo(tmp_path):
    text = " ".join(CliRunner().invoke(cli.riskcl, ["example", "--help"]).output.split())
    CliRunner().invoke(cli.riskcl, ["example", "demo", str(tmp_path)])
    scenarios = tomllib.loads((tmp_path / "job.toml").read_text())["scenarios"]["count"]
    sizes = [f"{len(pd.read_csv(tmp_path / 'portfolio.csv')):,}", f"{scenarios:,}"]
    assert re.findall(r"Default: ([\d,]+) for demo", text) == sizes


def test_the_changelog_starts_with_this_version():
    assert re.search(r"(?m)^## (\S+)", text_of("CHANGELOG.md"))[1] == __version__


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
