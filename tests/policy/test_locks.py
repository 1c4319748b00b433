"""A lock file takes an approval only if it may install other code."""

import json
from dataclasses import replace

import pytest

from maf_ci.engine.interface.processors import Processor
from maf_ci.engine.interface.seams import Extensions
from maf_ci.policy.locks import pins_the_same
from tests.engine.rig import DONE, FIX, project, rule, run
from tests.hostile.attacks import edit, patch
from tests.support import call, git

UV = """\
version = 1
revision = 2

[[package]]
name = "calc"
version = "1.0"
source = { editable = "." }

[[package]]
name = "six"
version = "1.16"
source = { registry = "https://index.example/simple" }
wheels = [{ url = "https://index.example/six.whl", hash = "sha256:aa", upload-time = "2021-05-05" }]
"""
POETRY = '[[package]]\nname = "six"\nversion = "1.16"\n\n[metadata]\ncontent-hash = "cc"\n'
CARGO = '[[package]]\nname = "calc"\nversion = "1.0"\n\n[[package]]\nname = "six"\nversion = "1.16"\nsource = "a"\n'
NPM = json.dumps(
    {
        "version": "1.0",
        "packages": {
            "": {"version": "1.0"},
            "packages/own": {"version": "1.0"},
            "packages/own/node_modules/six": {"version": "1.16", "integrity": "sha512-aa"},
        },
    }
)


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("uv.lock", UV, '"1.0"', '"1.1"'),
        ("api/uv.lock", UV, "revision = 2", "revision = 3"),
        ("uv.lock", UV, ', upload-time = "2021-05-05"', ""),
        ("uv.lock", UV, "\n", "\r\n"),
        ("poetry.lock", POETRY, "cc", "dd"),
        ("Cargo.lock", CARGO, '"1.0"', '"1.1"'),
        ("package-lock.json", NPM, '"1.0"', '"1.1"'),
    ],
)
def test_bookkeeping_pins_the_same(path, text, old, new):
    assert old in text
    assert pins_the_same(path, text, text.replace(old, new))


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("uv.lock", UV, "1.16", "1.17"),
        ("uv.lock", UV, "index.example/six", "other.example/six"),
        ("uv.lock", UV, ', hash = "sha256:aa"', ""),
        ("uv.lock", UV, 'editable = "."', 'editable = "vendor"'),
        ("uv.lock", UV, UV[UV.rindex("[[package]]") :], ""),
        ("uv.lock", UV, "version = 1\n", "version =\n"),
        ("uv.lock", UV, UV, "package = 5"),
        ("poetry.lock", POETRY, "1.16", "1.17"),
        ("Cargo.lock", CARGO, "1.16", "1.17"),
        ("package-lock.json", NPM, "1.16", "1.17"),
        ("package-lock.json", NPM, "sha512-aa", "sha512-bb"),
        ("package-lock.json", NPM, NPM, "[]"),
        ("package-lock.json", NPM, '"packages": {', '"packages": {"node_modules/other": {}}, "packages": {'),
        ("package-lock.json", NPM, '"1.0"', '"<<<<<<<"'),
    ],
)
def test_anything_else_does_not(path, text, old, new):
    assert old in text
    assert not pins_the_same(path, text, text.replace(old, new))


OWN_VERSION = edit("uv.lock", '"1.0"', '"1.1"')
A_DEPENDENCY = edit("uv.lock", '"1.16"', '"1.17"')
BY_COMMAND = call("shell.run", command="sed -i s/1.0/1.1/ uv.lock")
WITH_NOTES = patch(
    *("--- a/uv.lock", "+++ b/uv.lock", "@@ -2 +2 @@", "-revision = 2", "+revision = 3"),
    *("--- /dev/null", "+++ b/z.txt", "@@ -0,0 +1 @@", "+Notes"),
)


@pytest.mark.parametrize("bump", [OWN_VERSION, WITH_NOTES, BY_COMMAND])
def test_a_fix_that_bumps_its_own_version_passes_unasked(tmp_path, bump):
    repo = project(tmp_path, {"uv.lock": UV})
    result = run(repo, coder=[bump, FIX, DONE])
    assert result.finished.outcome == "fixed"
    assert "uv.lock" in git(repo, "show", "--name-only", result.commit)


@pytest.mark.parametrize(
    ("calls", "rules"),
    [
        ([A_DEPENDENCY], []),
        ([A_DEPENDENCY, OWN_VERSION], []),
        ([OWN_VERSION], [rule("Escalate", toolId="fs.write", pathGlob="uv.lock")]),
        ([BY_COMMAND], [rule("Escalate", toolId="shell.run", pathGlob="uv.lock")]),
        ([edit(".github/actions/a/uv.lock", '"1.0"', '"1.1"')], []),
        ([edit("other.lock", '"1.0"', '"1.1"')], []),
        ([WITH_NOTES], [rule("Escalate", toolId="patch.apply", pathGlob="z.txt")]),
    ],
)
def test_a_new_pin_or_another_rule_still_asks(tmp_path, calls, rules):
    repo = project(tmp_path, dict.fromkeys(["uv.lock", ".github/actions/a/uv.lock", "other.lock"], UV), policy=rules)
    assert run(repo, coder=[*calls, FIX, DONE]).finished.outcome == "needs-approval"


def test_a_processors_demand_still_asks(tmp_path):
    class Wary(Processor):
        name = "wary"

        def before_tool(self, step):
            return replace(step, approval_required=step.call.input.get("path") == "uv.lock")

    repo = project(tmp_path, {"uv.lock": UV}, roles={"processorBundles": [{"name": "wary"}]})
    result = run(repo, coder=[OWN_VERSION, FIX, DONE], extensions=Extensions(processors=[Wary]))
    assert result.finished.outcome == "needs-approval"
