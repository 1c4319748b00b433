from maf_ci.core.events import ModelReplied, NodeFinished
from tests.context.test_long_run import Watched
from tests.engine.rig import DONE, FIX, project, rule, run
from tests.support import call

FINISH = call("task.finish", summary="Add, not subtract.")
MISSES = call("fs.edit", path="calc.py", old="a / b", new="a + b")
WRONG = call("fs.edit", path="calc.py", old="a - b", new="a * b")


def together(*replies):
    return {"calls": [one for reply in replies for one in reply["calls"]]}


def roles_asked(result):
    return [event.role for event in result.record.all(ModelReplied)]


def test_one_call_fixes_and_one_reviews(tmp_path):
    result = run(project(tmp_path), coder=[together(FIX, FINISH)])
    assert (result.outcome, roles_asked(result)) == ("fixed", ["coder", "security"])
    assert result.record.last(NodeFinished).output == "Add, not subtract."


def test_the_turn_goes_on_when_an_edit_beside_it_fails_even_a_later_one(tmp_path):
    requests = []
    replies = [together(FINISH, MISSES), together(FIX, FINISH)]
    result = run(project(tmp_path), coder=replies, wrap=lambda backend: Watched(backend, requests))
    assert (result.outcome, roles_asked(result)) == ("fixed", ["coder", "coder", "security"])
    _, asked, *answers = requests[1].messages
    assert [one.call_id for one in answers] == [one.id for one in asked.calls]
    assert answers[0].text == "Not finished, because fs.edit failed in the same reply."


def test_the_coder_is_called_again_when_the_checks_still_fail(tmp_path):
    requests = []
    replies = [together(WRONG, FINISH), together(FIX, FINISH)]
    result = run(project(tmp_path), coder=replies, wrap=lambda backend: Watched(backend, requests))
    assert result.outcome == "fixed"
    assert [one.role for one in requests[1].messages] == ["user", "assistant", "tool", "tool", "assistant", "user"]
    assert "still fail" in requests[1].messages[-1].text


def test_a_summary_can_give_up(tmp_path):
    result = run(project(tmp_path), coder=[call("task.finish", summary="CANNOT FIX: the tests disagree."), FIX, DONE])
    assert (result.outcome, roles_asked(result)) == ("not-fixed", ["coder"])
    assert "the tests disagree" in result.record.last(NodeFinished).output


def test_it_needs_no_grant_and_uses_up_no_iteration(tmp_path):
    coder = {"role": "coder", "allowedTools": ["fs.write"], "maxToolIterations": 1}
    policy = [{**rule("Allow", toolId="fs.write"), "id": "writes"}, rule("Deny", agentRole="coder")]
    result = run(project(tmp_path, roles={"roles": [coder]}, policy=policy), coder=[FIX, FINISH])
    assert (result.outcome, list(result.denied_calls)) == ("fixed", [])
