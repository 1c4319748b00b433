"""Which lines each test runs, under real runners of JavaScript, TypeScript, Go and unittest."""

import os

import pytest

from maf_ci.context.spectrum import Spectrum
from maf_ci.context.tracing.tracers import trace_tests
from tests.checks.test_runners import INSTALLED, project, runners  # noqa: F401 (project is a fixture)

SIGN = """\
exports.sign = function (n) {
  if (n < 0) {
    return 1;
  }
  return n > 0 ? 1 : 0;
};
"""
SIGN_TESTS = """\
describe("sign", () => {
  it("of two", () => assert.strictEqual(sign(2), 1));
  it("of minus two", () => assert.strictEqual(sign(-2), -1));
  it("of zero", () => assert.strictEqual(sign(0), 0));
});
"""
TYPED_SIGN = "interface Unused {\n  field: string;\n}\n\n" + SIGN.replace(
    "exports.sign = function (n)", "export const sign = function (n: number): number"
)


def counts(repo, path, lines):
    """For each line, the failing and the passing tests that ran it."""
    spectrum = Spectrum.of(trace_tests(repo.worktree, repo.suite, repo.run(), 300))
    assert not [path.name for path in repo.root.glob(".maf-*")]
    return [(spectrum.failing[path, line], spectrum.passing[path, line]) for line in lines]


@pytest.mark.stacks
@runners("jest", "vitest", "mocha", "node")  # Jest 22 cannot be traced.
def test_javascript(project, runner):  # noqa: F811
    files = {"lib/sign.js": SIGN, "src/a.test.js": f'const {{ sign }} = require("../lib/sign");\n{SIGN_TESTS}'}
    assert counts(project(runner, files), "lib/sign.js", (2, 3, 5)) == [(1, 2), (1, 0), (0, 2)]


@pytest.mark.stacks
@runners("vitest")
def test_typescript_is_traced_through_its_source_map(project, runner):  # noqa: F811
    files = {"lib/sign.ts": TYPED_SIGN, "src/a.test.ts": f'import {{ sign }} from "../lib/sign";\n{SIGN_TESTS}'}
    assert counts(project(runner, files), "lib/sign.ts", (6, 7, 9)) == [(1, 2), (1, 0), (0, 2)]


@pytest.mark.stacks
def test_go_subtests_in_a_package_below_the_root(bench, monkeypatch):
    monkeypatch.setenv("PATH", f"{(INSTALLED.parent / 'stacks/bin').resolve()}:{os.environ['PATH']}")
    files = {
        "go.mod": "module example.com/m\n\ngo 1.20\n",
        "num/sign.go": "package num\n\nfunc Sign(n int) int {\n\tif n < 0 {\n\t\treturn 1\n\t}\n\treturn n / 2\n}\n",
        "num/sign_test.go": (
            'package num\n\nimport "testing"\n\nfunc TestSign(t *testing.T) {\n'
            '\tfor name, n := range map[string]int{"+1 (up)": 2, "-1 (down)": -2, "zero": 0} {\n'
            "\t\tt.Run(name, func(t *testing.T) {\n\t\t\tif Sign(n) != n/2 {\n"
            '\t\t\t\tt.Error("wrong")\n\t\t\t}\n\t\t})\n\t}\n}\n'
        ),
    }
    repo = bench(files, setup="", checks=[{"name": "tests", "run": "go test -vet=off ./...", "timeoutMs": 600_000}])
    assert counts(repo, "num/sign.go", (3, 5, 7)) == [(1, 2), (1, 0), (0, 2)]


def test_unittest(bench):
    files = {
        "sign.py": "def sign(n):\n    if n < 0:\n        return 1\n    return int(n > 0)\n",
        "test_sign.py": (
            "import unittest\nfrom sign import sign\n\nclass Sign(unittest.TestCase):\n"
            "    def test_up(self):\n        self.assertEqual(sign(2), 1)\n"
            "    def test_zero(self):\n        self.assertEqual(sign(0), 0)\n"
            "    def test_down(self):\n        self.assertEqual(sign(-2), -1)\n"
        ),
    }
    repo = bench(files, setup="", checks=[{"name": "tests", "run": "python -m unittest"}])
    assert counts(repo, "sign.py", (2, 3, 4)) == [(1, 2), (1, 0), (0, 2)]
