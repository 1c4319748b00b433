"""New JavaScript tests whose titles a table fills in, under the real runners."""

import os
import re

import pytest

from tests.checks.test_detect import package
from tests.checks.test_runners import INSTALLED, RUNNERS
from tests.engine.judge.proof.rig import branch, prove, shown

pytestmark = pytest.mark.stacks

OLD = """\
const up = require("./up");
describe("up", () => {
  test.each([["a", "A"]])("%s => %s", (text, upper) => { expect(up(text)).toBe(upper); });
  test.each(["p"])("keeps %s", (text) => { expect(up(text)).toHaveLength(1); });
});
"""
RUNNING = """\
describe("again", () => {
  test.each([["b", "B"]])("%s => %s", (text, upper) => { expect(up(text)).toEqual(upper); });
  test.each([1, 2])("row %# is 100%% (%i)", (n) => { expect(n).toBeTruthy(); });
  test.each([{ a: { b: 1 }, c: "x" }])("$a.b with $c.", ({ c }) => { expect(c).toBe("x"); });
  test.each(["bare"])("%s", (text) => { expect(text).toContain("a"); });
  test.each`
    left | right
    ${1} | ${2}
  `("$left is below $right", ({ left, right }) => { expect(left).toBeLessThan(right); });
  for (const n of [3]) test(`looped ${n}`, () => { expect(n).toBe(3); });
});
describe.each(["x", "y"])("letter %s", (letter) => {
  test("is short", () => { expect(letter.length).toBe(1); });
  test.each([4])("repeats %d times", (n) => { expect(letter.repeat(n)).toHaveLength(n); });
});
for (const n of [5]) describe(`group ${n}`, () => {
  test.each([6])("holds %j", (m) => { expect(m).toBeGreaterThan(n); });
});
"""
SILENT = """\
describe.skip("off", () => { test.each([7])("%d", (n) => { expect(n).toBe(-7); }); });
if (process.env.ABSENT) {
  describe("up", () => { test.each(["q"])("keeps %s", (text) => { expect(text).toBeNull(); }); });
  describe.each([8])("never %i", (n) => { test("at all", () => { expect(n).toBeNaN(); }); });
}
"""


@pytest.mark.parametrize("runner", ["jest 29", "vitest 5"])
def test_only_the_new_tables_that_do_not_run_are_said_not_to(tmp_path, monkeypatch, runner):
    node, packages, script = RUNNERS[runner]
    monkeypatch.setenv("PATH", f"{(INSTALLED / f'node{node}/bin').resolve()}:{os.environ['PATH']}")
    base = {
        ".gitignore": "node_modules\n",
        "package.json": package({"test": script}),
        "src/up.js": "module.exports = (text) => text.toUpperCase();\n",
        "src/up.test.js": OLD,
    }
    head = {"src/up.test.js": OLD + RUNNING + SILENT}
    repo = branch(tmp_path, head, base, [{"name": "tests", "run": "npm test"}])
    (repo / "node_modules").symlink_to((INSTALLED / packages / "node_modules").resolve())
    result = prove(repo)
    assert result.outcome == "proved", result.finished.reason
    assert re.findall("not seen to run: (.*)", shown(result)) == ["`%d`, `keeps %s`, `at all`."]
