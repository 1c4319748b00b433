import pytest

from maf_ci.checks.aiming.project import in_test_area


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("requirements/tests.txt", False),
        ("server/requirements/test.in", False),
        ("tests/requirements/tests.txt", True),
        ("requirements/tests.py", True),
        ("parse_requirements/test_cases.txt", True),
    ],
)
def test_a_list_of_the_tests_packages_is_not_test_data(path, expected):
    assert in_test_area(path) == expected
