"""Go's build cache, as setup leaves it."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from maf_ci.checks.installing.go_cache import go_commands
from maf_ci.config.checks import CheckSpec
from maf_ci.core.errors import ConfigError
from tests.checks.test_probes import check
from tests.support import make_repo

MODULE = {"go.mod": "module example.com/m\n\ngo 1.21\n"}
DEPENDENCY = """\
package dep

import "os"

const Answer = 42

func init() { os.WriteFile(os.Getenv("HOME")+"/ran", nil, 0o644) }
"""
TEST = """\
package m

import "testing"

func TestAnswer(t *testing.T) {
	if Answer() != 42 {
		t.Fatal(Answer())
	}
}
"""
MAKEFILE = "test:\n\t# go vet\n\t$(GO) test -race \\\n\t  ./pkg/...\n"


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("go vet ./... && go test ./... && go test ./...", ["vet ./...", "test ./..."]),
        ("CGO_ENABLED=0 go test -v -tags 'a b' -trimpath .", ["CGO_ENABLED=0 test -trimpath -tags=a b ."]),
        ("go test -toolexec=tool -exec run -tags=$TAGS", ["test ./..."]),
        ("gotestsum -- -race", ["test -race ./..."]),
        ("make test", ["test -race ./pkg/..."]),
        ("cargo test && django test", []),
    ],
)
def test_the_flags_that_shape_a_build_are_taken_over(run, expected):
    found = go_commands([CheckSpec(name="tests", run=run)], lambda path: MAKEFILE if path == "Makefile" else "")
    assert [" ".join([*one.variables, one.verb, *one.flags, *one.packages]) for one in found] == expected


def test_a_go_in_the_repository_is_not_run_by_setup(bench):
    checks = check("go test ./...")
    repo = bench({**MODULE, "node_modules/.bin/go": '#!/bin/sh\n: >"$HOME/ran"\n'}, checks=checks, setup="")
    (repo.root / "node_modules/.bin/go").chmod(0o755)
    repo.suite.setup()
    assert not (repo.worktree.home / "ran").exists()
    repo.run()
    assert (repo.worktree.home / "ran").exists()


def test_a_missing_go_is_for_the_check_to_report(bench, tmp_path):
    repo = bench(MODULE, checks=check("go test ./..."), env={"PATH": str(tmp_path)})
    assert repo.install is None
    with pytest.raises(ConfigError, match="go: not found"):
        repo.run()


@pytest.fixture
def go(monkeypatch):
    assert shutil.which("go"), "Install Go."
    monkeypatch.setenv("PATH", f"{Path(shutil.which('go')).resolve().parent}:{os.environ['PATH']}")


def with_a_dependency(folder, files):
    """A checkout that holds its own module proxy."""
    versions = folder / "proxy/example.com/dep/@v"
    versions.mkdir(parents=True)
    (versions / "v1.0.0.mod").write_text("module example.com/dep\n")
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.com/dep@v1.0.0/dep.go", DEPENDENCY)
    return make_repo(folder, {**files, "go.mod": MODULE["go.mod"] + "require example.com/dep v1.0.0\n"})


@pytest.mark.stacks
def test_checks_compile_only_the_repository_and_leave_the_cache_as_it_was(bench, go, tmp_path):
    broken = 'package m\n\nimport "example.com/dep"\n\nfunc Answer() int { return dep.Absent }\n'
    repo = bench(
        with_a_dependency(tmp_path / "repo", {"m.go": broken, "m_test.go": TEST}),
        checks=check("go vet ./... && go test -cover ./..."),
        setup='GOFLAGS=-modcacherw GOSUMDB=off GOPROXY="file://$PWD/proxy" go mod download example.com/dep',
    )
    home = repo.worktree.home
    assert repo.install.passed, repo.install.output
    assert not (home / "ran").exists()
    filled = set(home.glob(".cache/go-build/*/*-a"))
    assert any(b"example.com/dep" in file.read_bytes() for file in home.glob(".cache/go-build/*/*-d"))
    assert not repo.run()[0].passed
    repo.edit({"m.go": broken.replace("Absent", "Answer")})
    for _ in range(2):
        assert repo.worktree.scrub()
        [result] = repo.run()
        assert result.passed_tests == ("example.com/m::TestAnswer",), result.output
        assert (home / "ran").exists()
        assert len(set(home.glob(".cache/go-build/*/*-a")) - filled) < 30 < len(filled)


@pytest.mark.stacks
def test_a_change_to_a_header_in_another_folder_is_tested(bench, go):
    source = 'package m\n\n// #include "include/answer.h"\nimport "C"\n\nfunc Answer() int { return C.ANSWER }\n'
    files = {**MODULE, "m.go": source, "m_test.go": TEST, "include/answer.h": "#define ANSWER 42\n"}
    repo = bench(files, checks=check("CGO_ENABLED=1 CC=gcc go test -vet=off ./..."))
    assert repo.run()[0].passed
    repo.edit({"include/answer.h": "#define ANSWER 41\n"})
    assert repo.worktree.scrub()
    assert [one.test_id for one in repo.run()[0].failures] == ["example.com/m::TestAnswer"]
