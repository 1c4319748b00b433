import shutil
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/goldens"


def test_the_examples_goldens_pass_in_replay(pytester, session):
    """Its recordings are also the sample of their format that every later release must play."""
    shutil.copytree(EXAMPLE, pytester.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    result = session("", model=("--maf-goldens", "--maf-replay", "recordings"))
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["The model was replayed."])
