import json

import pytest
from click.testing import CliRunner

import riskcl
from riskcl.cli import riskcl as command_line
from tests import analysis_jobs as jobs
from tests.jobs import cluster_in_threads


def shared_run(*arguments):
    @pytest.fixture(scope="session")
    def results(tmp_path_factory):
        with cluster_in_threads() as client:
            opened = riskcl.run(jobs.write(tmp_path_factory.mktemp("job"), *arguments), client=client)
        with opened:
            yield opened

    return results


plain = shared_run()
cubed = shared_run("cube = true\n" + jobs.FROM_FILE)
drawn = shared_run('cube = { desk = "A" }\ntail_rule = "ore"\n' + jobs.DRAWN)
stressed = shared_run(jobs.STRESSES)


@pytest.fixture
def command():
    """The command line in this process, which is quicker than a new one. Gives its output, or its JSON."""

    def invoke(*arguments, status=0):
        done = CliRunner().invoke(command_line, list(map(str, arguments)), catch_exceptions=False, color=True)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.output

    return invoke
