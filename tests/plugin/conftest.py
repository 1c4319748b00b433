import pytest

from tests.goldens.corpora import SOLVES
from tests.support import CLEAN_REVIEW, write_script

HEAD = """
import pytest

golden = pytest.mark.maf_golden(source="spec", ref="a test")
FILES = {"answer.txt": "41\\n", ".maf/config.yaml": "checks: [{name: answer, run: grep -qx 42 answer.txt}]"}


def ask(maf):
    return maf.run(maf.repo({"notes.txt": "notes"}), "What is the answer?", role="reviewer")
"""


@pytest.fixture
def session(pytester, monkeypatch):
    """Runs pytest on these tests, with goldens on and a scripted model unless told otherwise."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    script = write_script(
        pytester.path / "script.json",
        coder=SOLVES,
        security=[CLEAN_REVIEW],
        reviewer=[{"text": "It is 42.", "usage": {"inputTokens": 100, "outputTokens": 10, "costUsd": 0.25}}],
        judge=[{"text": '{"passed": true, "reason": "Right."}'}, {"text": '{"passed": false, "reason": "Terse."}'}],
    )

    def run(tests, *args, model=("--maf-goldens", "--maf-script", script), apart=False):
        if tests:
            pytester.makepyfile(test_it=HEAD + tests)
        args = ("-p", "pytest_maf.plugin", "-p", "no:cacheprovider", *model, *args)
        return (pytester.runpytest_subprocess if apart else pytester.runpytest_inprocess)(*args)

    return run
