"""What every request carries, and what later ones add."""

import json

import pytest

from maf_ci.backends.calls import function_specs
from maf_ci.core.chat import estimate_tokens
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.runs.entry import execute
from tests.backends.server import ModelServer
from tests.context.test_long_run import Watched
from tests.engine.agent.test_finishing import FINISH, WRONG, together
from tests.engine.rig import FIX, project, rule, run
from tests.support import CLEAN_REVIEW, call


def requests_of(repo, *replies):
    requests = []
    result = run(repo, coder=replies, wrap=lambda backend: Watched(backend, requests))
    assert result.outcome == "fixed"
    return result, requests


def offered(request):
    return {tool.id for tool in request.tools}


def test_a_role_is_offered_few_tools_and_may_call_all_of_its_own(tmp_path):
    result, (coder, reviewer) = requests_of(project(tmp_path), together(call("git.status"), FIX, FINISH))
    assert all(one.result.ok for one in result.tool_calls)
    assert offered(coder) == {"fs.read", "grep", "fs.edit", "fs.write", "test.run", "shell.run", "task.finish"}
    assert offered(reviewer) == {"fs.read", "grep"}
    fixed = [estimate_tokens(one.system + json.dumps(function_specs(one.tools))) for one in (coder, reviewer)]
    assert sum(fixed) < 1500


def test_a_coder_whose_shell_is_denied_is_offered_the_tools_that_it_stood_for(tmp_path):
    _, (coder, _) = requests_of(project(tmp_path, policy=[rule("Deny", toolId="shell.run")]), together(FIX, FINISH))
    assert {"fs.list", "fs.delete", "git.diff"} <= offered(coder)
    assert "shell.run" not in offered(coder)


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(inner) for key, inner in value.items() if key != "cache_control"}
    return [unmarked(inner) for inner in value] if isinstance(value, list) else value


@pytest.mark.parametrize("adapter", ["anthropic", "openai"])
def test_a_retry_sends_the_first_request_unchanged_before_what_is_new(tmp_path, adapter):
    with ModelServer([together(WRONG, FINISH), together(FIX, FINISH), CLEAN_REVIEW]) as server:
        request = RunRequest(directory=project(tmp_path), adapter=adapter, model="m", base_url=server.url_for(adapter))
        assert execute(request).outcome == "fixed"
    first, second, _ = (unmarked(request.body) for request in server.requests)
    assert second | {"messages": second["messages"][: len(first["messages"])]} == first
