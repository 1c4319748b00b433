import json

import pytest

from maf_ci.config.project import load_project
from maf_ci.core.errors import ConfigError
from maf_ci.workspace.repo import Repo
from tests.support import commit, make_repo, write


@pytest.fixture
def load(tmp_path):
    def loaded(files, **options):
        write(tmp_path / ".maf", files)
        return load_project(Repo(tmp_path), **options)

    return loaded


def test_every_file_is_optional(load):
    project = load({})
    assert (project.warnings, project.policy.include_defaults, project.harness.default_role) == ((), True, "coder")
    assert [name for name, role in project.harness.roles.items() if role.writes] == ["coder", "tester"]
    assert all(role.system_prompt for role in project.harness.roles.values())


def test_settings_as_people_type_them(load):
    project = load({"Config.yml": "lcm: {mode: off}\nbudget:\n  # maxTokens: 1\nenv: {PORT: 5432, CI: true}\n"})
    assert (project.settings.lcm.mode, project.settings.env) == ("off", {"PORT": "5432", "CI": "true"})


def test_case_quotes_and_blanks_change_nothing(load):
    clean = load({"config.yaml": "adapter: openai", "roles.yaml": "roles: [{role: a, allowedTools: [grep]}]"})
    roles = "version: '1'\nroles:\n- role: a\n  description:\n  allowedTools: [Grep]\n  execution: In-Process"
    typed = load({"config.yaml": "adapter: ' OpenAI'", "roles.yaml": roles})
    assert (typed.config_digest, typed.harness.sha) == (clean.config_digest, clean.harness.sha)


def test_each_key_of_the_oldest_config_takes_effect_or_warns(load):
    circuit = {"maxAttempts": 7, "maxErrors": 2, "tokenBudget": 9000, "callsPerHour": 30}
    defaults = {"adapter": "codex", "worktree": False, "circuit": circuit, "dag": {"maxConcurrent": 2}}
    project = load({"config.yaml": json.dumps({"version": "0.1.0", "defaults": defaults})})
    settings = project.settings
    assert (settings.adapter, settings.worktree, settings.dag.max_concurrent) == ("codex", False, 2)
    assert settings.budget.max_tokens == 9000
    warned = [warning.split("`")[1].split(".")[-1] for warning in project.warnings]
    assert warned == ["version", "maxAttempts", "maxErrors", "callsPerHour"]


def test_a_roles_file_overrides_and_extends(load):
    roles = """
    defaultRole: scribe
    roles:
      - {role: coder, model: big}
      - {role: scribe, allowedTools: [fs.write], promptFile: prompts/scribe.md}
    """
    harness = load({"roles.yaml": roles, "prompts/scribe.md": "\ufeffWrite.\r\nWell.\r\n"}).harness
    coder, scribe = harness.role("coder"), harness.role(harness.default_role)
    assert (coder.model, coder.max_tool_iterations, "test.run" in coder.allowed_tools) == ("big", 40, True)
    assert (scribe.system_prompt, scribe.allowed_tools) == ("Write.\nWell.\n", ("fs.write", "fs.edit"))
    with pytest.raises(ConfigError, match="Did you mean `coder`"):
        harness.role("codr")


def test_a_roles_file_from_elsewhere_brings_its_prompts(load, tmp_path):
    write(tmp_path, {"other/roles.yaml": "roles: [{role: coder, promptFile: c.md}]", "other/c.md": "Beside."})
    assert load({}, roles=tmp_path / "other/roles.yaml").harness.role("coder").system_prompt == "Beside."


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"policy.yaml": "# nothing yet\n"}, "is empty"),
        ({"policy.yaml": "rules: []", "policy.yml": "rules: []"}, "Both"),
        ({"policy.yaml": "rule: []"}, "Did you mean `rules`"),
        ({"roles.yaml": "roles: [{role: codr, model: big}]"}, "Did you mean `coder`"),
        ({"roles.yaml": "roles: [{role: coder}, {role: Coder}]"}, "defined twice"),
        ({"roles.yaml": "defaultRole: nobody"}, "names no role"),
        ({"roles.yaml": "version: 2"}, "`version`"),
        ({"roles.yaml": "roles: [{role: coder, promptFile: gone.md}]"}, r"\.maf/gone.md, is not in"),
        ({"roles.yaml": "roles: [{role: coder, promptFile: ../../x}]", "../../x": "x"}, "is not in"),
        ({"config.yaml": "adapter: a\ndefaults: {adapter: b}"}, "set both"),
        ({"config.yaml": "defaults: {circuit: {tokenBuget: 1}}"}, "Did you mean `tokenBudget`"),
    ],
)
def test_a_broken_file_stops_the_run(tmp_path, files, message):
    write(tmp_path / "repo/.maf", files)
    with pytest.raises(ConfigError, match=message):
        load_project(Repo(tmp_path / "repo"))


def test_a_trusted_ref_hides_the_working_tree_and_later_commits(tmp_path):
    trusted = {".maf/config.yaml": "model: trusted", ".maf/prompts/é.md": "Trusted.", "AGENTS.md": "Ours."}
    repo = make_repo(tmp_path, {**trusted, ".maf/roles.yaml": "roles: [{role: coder, promptFile: prompts/é.md}]"})
    in_tree = load_project(Repo(repo))
    commit(repo, {".maf/config.yaml": "model: theirs", ".maf/prompts/é.md": "Theirs.", ".maf/policy.yaml": "rules: []"})

    project = load_project(Repo(repo), trusted_ref="HEAD~1")
    assert (project.settings.model, project.policy.include_defaults) == ("trusted", True)
    assert (project.harness.sha, project.config_digest) == (in_tree.harness.sha, in_tree.config_digest)
    assert [project.read(path) for path in ("AGENTS.md", "absent", ".maf", "../x")] == [b"Ours.", None, None, None]
    assert project.listing(".maf") == [".maf/config.yaml", ".maf/roles.yaml"]
    assert (project.listing(""), project.listing("absent")) == (["AGENTS.md"], [])


@pytest.mark.parametrize("trusted_ref", [None, "HEAD"])
def test_links_are_followed_only_inside_the_repository(tmp_path, trusted_ref):
    write(tmp_path, {"outside": "rules: []"})
    repo = make_repo(tmp_path / "repo", {"shared.yaml": "model: linked", ".maf/x": ""})
    (repo / ".maf/config.yaml").symlink_to("../shared.yaml")
    (repo / "AGENTS.md").symlink_to(tmp_path / "outside")
    commit(repo, {})
    project = load_project(Repo(repo), trusted_ref=trusted_ref)
    assert (project.settings.model, project.read("AGENTS.md")) == ("linked", None)

    (repo / ".maf/policy.yaml").symlink_to(tmp_path / "outside")
    commit(repo, {})
    with pytest.raises(ConfigError, match="inside the repository"):
        load_project(Repo(repo), trusted_ref=trusted_ref)
