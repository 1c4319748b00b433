"""The runners that have no probe show in their output whether they ended before their last test."""

import os
import pwd
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.stacks

GO_TESTS = """\
package m

import (
	"os"
	"testing"
)

var _ = os.Exit

func TestA(t *testing.T) {}

func TestB(t *testing.T) { BODY }
"""


@pytest.mark.parametrize(
    ("body", "ends_early"),
    [('panic("no database")', True), ("os.Exit(3)", True), ('t.Fatal("\\npanic: only a word")', False)],
)
def test_go(bench, monkeypatch, body, ends_early):
    monkeypatch.setenv("PATH", f"{Path(shutil.which('go')).resolve().parent}:{os.environ['PATH']}")
    suite = bench({"go.mod": "module example.com/m\n", "m_test.go": GO_TESTS.replace("BODY", body)}).suite
    result = suite.run_only("tests")
    assert (result.status, result.passed_tests, result.cut_short) == ("failed", ("example.com/m::TestA",), ends_early)


@pytest.mark.parametrize(
    ("body", "ends_early"),
    [("std::process::abort()", True), ("std::process::exit(3)", True), ('panic!("as any failure does")', False)],
)
def test_cargo(bench, monkeypatch, body, ends_early):
    monkeypatch.setenv("RUSTUP_HOME", os.path.join(pwd.getpwuid(os.getuid()).pw_dir, ".rustup"))
    files = {
        "Cargo.toml": '[package]\nname = "calc"\nversion = "1.0.0"\n',
        "src/lib.rs": f"#[test]\nfn a() {{}}\n#[test]\nfn b() {{ {body} }}\n",
        ".gitignore": "target\n",
    }
    result = bench(files).suite.run_only("tests")
    assert (result.status, result.cut_short) == ("failed", ends_early), result.output
