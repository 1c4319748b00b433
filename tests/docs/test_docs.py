"""The manual says nothing that the product would refuse."""

import re
from pathlib import Path

import pytest
import yaml

import maf_ci
from maf_ci.config.files import validate
from maf_ci.config.policy import PolicyFile
from maf_ci.config.roles import RolesFile
from maf_ci.config.settings import Settings
from maf_ci.config.verify import VerifyRules
from tests.docs import reference

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
COMMANDS = dict(reference.commands())


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def keys_of(model):
    return {field.alias for field in model.model_fields.values()}


def test_the_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(), "Run `make schemas`."


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]


@each_page
def test_flags_exist(page):
    for line in re.findall(r"(?:^|`)(maf [^`\n#|]*)", page.read_text(), re.M):
        name = next((name for name in sorted(COMMANDS, reverse=True) if f"{line} ".startswith(f"{name} ")), None)
        known = {flag for one in COMMANDS[name].params for flag in (*one.opts, *one.secondary_opts)} if name else None
        assert known is None or set(re.findall(r" (--[a-z-]+)", line)) <= known | {"--help"}, line


@each_page
def test_config_examples_load(page):
    for text in blocks(page, "yaml"):
        value = yaml.safe_load(text)
        for model in (Settings, PolicyFile, RolesFile, VerifyRules):
            if isinstance(value, dict) and next(iter(value)) in keys_of(model) - {"version"}:
                assert validate(model, value, page.name)
                break


@each_page
def test_workflow_examples_use_real_inputs(page):
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    for text in blocks(page, "yaml"):
        value = yaml.safe_load(text)
        jobs = value.get("jobs", {}).values() if isinstance(value, dict) else [{"steps": value}]
        for step in (step for job in jobs for step in job["steps"] if "maf-ci/" in step.get("uses", "")):
            assert step.get("with", {}).keys() <= inputs.keys()


def test_the_public_api_is_whole_and_documented():
    extending = (ROOT / "docs/extending.md").read_text()
    assert [name for name in maf_ci.__all__ if not (getattr(maf_ci, name) and f"`{name}" in extending)] == []
