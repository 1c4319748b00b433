from pathlib import Path

import pytest

from maf_ci.config.roles import Role
from maf_ci.config.tool_ids import BUILTIN_TOOLS, READ_TOOLS
from maf_ci.core.errors import ConfigError
from maf_ci.tools.base import Refused, Skill, ToolContext, tool
from maf_ci.tools.registry import all_tools, tools_of
from tests.support import make_repo, run_maf, write


@tool("docs.count", level="read", paths=["files"])
def count(where: ToolContext, files: list[Path], at_least: int = 0) -> str:
    """Count lines."""
    return str(max(at_least, sum(len((where.root / file).read_text().splitlines()) for file in files)))


def test_the_ids_that_config_knows_are_those_of_the_tools():
    tools = all_tools()
    assert sorted(tools) == sorted(BUILTIN_TOOLS)
    assert {id for id in tools if tools[id].level == "read"} == {*READ_TOOLS, "task.finish"}


def test_the_catalogue_shows_each_field():
    schema = all_tools()["grep"].spec.input_schema
    assert list(schema["properties"]) == ["pattern", "path", "glob", "ignoreCase", "maxResults", "context"]
    assert schema["required"] == ["pattern"]


def test_a_typed_function_becomes_a_confined_tool(bench):
    prepared = count.prepare(bench.context, {"files": ["./a.py", "src/b.py"], "atLeast": 1})
    assert (prepared.paths, prepared.run().output) == (("a.py", "src/b.py"), "4")
    with pytest.raises(Refused):
        count.prepare(bench.context, {"files": ["../x"]})


def test_a_role_gets_its_tools_and_its_skills():
    role = Role(role="scribe", allowed_tools=("fs.read",), skills=("docs",))
    assert list(tools_of(role, [Skill("docs", [count])])) == ["fs.read", "docs.count"]
    with pytest.raises(ConfigError, match="unknown skill 'docs'"):
        tools_of(role)
    with pytest.raises(ConfigError, match=r"Did you mean `fs\.read`"):
        tools_of(Role(role="scribe", allowed_tools=("fs.raed",)))


def untyped(name):
    """Has no types."""


def undocumented(name: str): ...


@pytest.mark.parametrize(
    ("candidate", "fault"),
    [
        (tool("fs.read")(count.function), "already taken"),
        (tool("fs_read")(count.function), "already taken"),
        (tool("Bad Id")(count.function), "lower-case id"),
        (tool("x", level="root")(count.function), "levels"),
        (tool("x", paths=["file"])(count.function), "no parameter 'file'"),
        (tool("x")(untyped), "no type annotation on 'name'"),
        (tool("x")(undocumented), "no docstring"),
        (untyped, "neither a tool nor a skill"),
    ],
)
def test_a_faulty_tool_is_refused_when_it_registers(candidate, fault):
    with pytest.raises(ConfigError, match=fault):
        all_tools([candidate])


def test_an_installed_tool_is_governed_like_any_other(tmp_path):
    plugin = {
        "stamp.py": 'from maf_ci.tools.base import tool\n@tool("x.stamp", paths=["file"])\n'
        'def stamp(file: str):\n    "Stamp a file."\n',
        "stamp-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: stamp\nVersion: 1\n",
        "stamp-1.dist-info/entry_points.txt": "[maf_ci.tools]\nstamp = stamp:stamp\n",
    }
    write(tmp_path / "site", plugin)
    repo = make_repo(tmp_path / "repo", {".maf/roles.yaml": "roles: [{role: coder, allowedTools: [x.stamp]}]"})
    arguments = ("policy", "explain", "--tool", "x.stamp", "--path", "uv.lock")
    done = run_maf(*arguments, cwd=repo, env={"PYTHONPATH": str(tmp_path / "site")})
    assert (done.returncode, done.stdout.split(":")[:2]) == (1, ["Escalate, by the rule builtin", "lock-files"])
