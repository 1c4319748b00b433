import pytest

from maf_ci.core.findings import Dismissal, Finding
from maf_ci.security.anchors import Anchors
from maf_ci.security.redaction import Redactor
from maf_ci.workspace.repo import Repo
from tests.support import commit, make_repo

CODE = (
    "def find(db):\n    name = 'ann'\n    return db.run(\n        'SELECT ' + name\n    )\n\n\ndef other():\n    pass\n"
)
SECRET = "the-jobs-own-secret-value"


def finding(line=3, category="sql-injection", severity="high", **fields):
    given = {"file": "a.py", "rationale": "Unsafe.", "fingerprint": f"{line} {category}", **fields}
    return Finding(severity=severity, category=category, line=line, **given)


@pytest.fixture
def at(tmp_path):
    repo = make_repo(tmp_path, {})
    return lambda code: Anchors(Repo(repo), commit(repo, {"a.py": code}), Redactor.for_environment([SECRET]))


def dismissed(anchors, found):
    known = anchors.as_known(anchors.named([found], [])[0])
    return Dismissal(**dict(known), code=anchors.code_of(known), by="ann")


@pytest.mark.parametrize(
    ("code", "again", "same_id", "lifted"),
    [
        ("import os\n\n" + CODE, finding(5), True, True),
        ("\ufeff" + CODE.replace("\n", "\r\n"), finding(), True, True),
        (CODE.replace("pass", "return 1"), finding(), True, True),
        (CODE, finding(3, "Unsafe query", "medium", rationale="Other words."), True, True),
        (CODE, finding(4, "SQL Injection", "critical"), True, False),
        (CODE, finding(4, "injection"), True, True),
        (CODE, finding(3, "sql-injection", "critical"), True, True),
        (CODE, finding(3, "remote-code", "critical"), True, False),
        (CODE.replace("'ann'", "input()"), finding(), True, False),
        (CODE.replace("db.run", "db.run_all"), finding(), False, False),
        (CODE, finding(2, "hard-coded-name"), False, False),
        (CODE.replace(")\n\n", ")\nrun(input())\n"), finding(6), False, False),
        (CODE, finding(file="b.py"), False, False),
    ],
)
def test_when_an_id_and_a_dismissal_last(at, code, again, same_id, lifted):
    dismissal, later = dismissed(at(CODE), finding()), at(code)
    [named] = later.named([again], [dismissal])
    assert (named.id == dismissal.id, not later.standing([named], [dismissal])) == (same_id, lifted)


def test_two_findings_on_one_line_keep_their_own_ids_in_any_order(at):
    anchors = at(CODE)
    first = anchors.named([finding(), finding(category="timing-leak")], [])
    again = anchors.named([finding(category="Timing"), finding(category="SQL")], list(map(anchors.as_known, first)))
    assert first[0].id != first[1].id and [one.id for one in again] == [first[1].id, first[0].id]


@pytest.mark.parametrize("place", [{"line": None}, {"line": 999}, {"line": -1}])
def test_a_finding_without_a_line_is_about_the_whole_file(at, place):
    dismissal = dismissed(at(CODE), finding(**place))
    for code, is_lifted in ((CODE, True), (CODE + "x = 1\n", False)):
        later = at(code)
        assert (not later.standing(later.named([finding(**place)], [dismissal]), [dismissal])) == is_lifted


def test_no_dismissal_lifts_a_secret_of_the_job(at):
    anchors, leak = at(f"key = '{SECRET}'\n"), finding(1, "secret", source="secrets")
    known = anchors.as_known(leak)
    assert anchors.standing([leak], [Dismissal(**dict(known), code=anchors.code_of(known), by="ann")]) == [leak]


def test_a_councils_objection_is_dismissed_for_one_tree(at):
    anchors, objection = at(CODE), finding(None, "council-rejected", file="other.py", source="council")
    known = anchors.as_known(objection)
    dismissal = Dismissal(**dict(known), code=anchors.code_of(known), by="ann")
    assert not anchors.standing([objection], [dismissal]) and at(CODE + "x = 1\n").standing([objection], [dismissal])
