"""A result that `pytest --maf-out` stored, of one golden of examples/goldens in replay."""

from pathlib import Path

from maf_ci.attest.keys import read_public_keys
from maf_ci.goldens.results import read_results

SAMPLES = Path(__file__).with_name("golden_tests")


def test_a_result_of_golden_tests_opens_whole():
    results = read_results(SAMPLES / "result.json", read_public_keys([SAMPLES / "key.pub"]))
    assert (results.test_files, results.passes) == (("test_goldens.py",), 1)
    assert results.solved == ["test_goldens.py::test_answers_without_the_env_file"]
    assert (results.tasks[0].role, results.tasks[0].prompt) == ("reviewer", "Which port is the default?")
