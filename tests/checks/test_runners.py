"""Real JavaScript runners on real versions of Node, and pytest's plugins for retries and fake files."""

import json
import os
from pathlib import Path

import pytest

from maf_ci.checks.compare import compare, failing
from maf_ci.checks.describe import describe
from tests.checks.test_detect import package
from tests.checks.test_probes import check, ran, unnamed
from tests.support import make_repo

pytestmark = pytest.mark.stacks

# `make test-stacks` installs these.
INSTALLED = Path(__file__).parents[2] / ".cache/runners"
RUNNERS = {
    "old jest": (20, "oldest", "jest -i --env=node"),
    "jest 29": (20, "older", "jest -i src"),
    "jest 30": (24, "newer", "jest -i src"),
    "vitest 1": (20, "oldest", "vitest run --globals src"),
    "vitest 3": (20, "older", "vitest --globals src"),
    "vitest 4": (22, "middle", "vitest run --globals src"),
    "vitest 5": (24, "newer", "vitest run --globals src"),
    "mocha 3": (20, "middle", "mocha --reporter spec --bail --check-leaks src"),
    "mocha 11": (22, "older", "mocha -R dot 'src/*.test.js'"),
    "mocha 12": (24, "newer", "mocha --no-warnings 'src/*.test.js'"),
    "node 20": (20, "older", "node --test src/*.test.js"),
    "node 22": (22, "older", "node --test --test-reporter=dot"),
    "node 24": (24, "newer", "node --test"),
}
CASES = """\
describe("calc", () => {
  it("adds (1+2)", () => assert.strictEqual(1 - 2, 3));
  it("adds (1+2) again", () => {});
});
"""
TWO_FILES = {"src/a.test.js": CASES, "src/b.test.js": 'it("other", () => {});\n'}
OLD = 'it("old", () => assert.strictEqual(1, 2));\n'
FAILS_TWICE = "let runs = 0;\nconst third = () => assert.ok(++runs > 2);\n"
RETRIES = {
    "jest": 'jest.retryTimes(2);\nit("a", third);\n',
    "vitest": 'it("a", { retry: 2 }, third);\n',
    "mocha": 'it("a", function () { this.retries(2); third(); });\n',
}


def runners(*kinds):
    return pytest.mark.parametrize("runner", [name for name in RUNNERS if not kinds or name.startswith(kinds)])


def source(runner, text):
    imports = 'const { describe, it, after } = require("node:test");' if runner.startswith("node") else ""
    return f'const assert = require("assert");{imports}\n{text}'


@pytest.fixture
def project(bench, tmp_path, monkeypatch):
    """Takes a key of RUNNERS, and files, of which those in `src` are tests."""

    def make(runner, files, flags="", **config):
        node, packages, script = RUNNERS[runner]
        programs = (INSTALLED / f"node{node}/bin").resolve()
        assert programs.exists(), "Run `make test-stacks`."
        monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
        files = {name: source(runner, text) if name.startswith("src/") else text for name, text in files.items()}
        files = {".gitignore": "node_modules\n", "package.json": package({"test": script + flags}), **files}
        checkout = make_repo(tmp_path / "repo", files)
        (checkout / "node_modules").symlink_to((INSTALLED / packages / "node_modules").resolve())
        return bench(checkout, **config)

    return make


def red_test(runner):
    joint = " " if runner.startswith("mocha") else " > "
    return f"src/a.test.js::calc{joint}adds (1+2)"


@runners()
def test_tests_are_named_by_file_and_rerun_by_title(project, runner):
    repo, red = project(runner, TWO_FILES), red_test(runner)
    [result] = repo.run()
    assert [(one.test_id, one.line) for one in result.failures] == [(red, 3)], result.output
    assert set(result.passed_tests) == {f"{red} again", "src/b.test.js::other"}
    assert "[maf" not in result.output

    [again] = repo.suite.rerun([result])
    assert ran(again) == {red}
    assert compare([result], [again], failing([result])).inherited


WRAPPERS = {
    "old jest": ("run.js", 'require("jest").run(["-i", "--env=node"]);\n'),
    "jest 29": ("run.js", 'require("jest").run();\n'),
    "jest 30": ("run.mjs", 'import { run } from "jest";\nawait run(["-i", "--bail", "src"]);\n'),
}


@pytest.mark.parametrize("runner", WRAPPERS)
def test_jest_that_a_wrapper_runs_in_its_own_process(project, runner):
    name, wrapper = WRAPPERS[runner]
    repo = project(runner, {**TWO_FILES, name: wrapper, "package.json": package({"test": f"node {name}"})})
    [result], red = repo.run(), red_test(runner)
    assert [one.test_id for one in result.failures] == [red], result.output
    assert set(result.passed_tests) == {f"{red} again", "src/b.test.js::other"}
    assert ran(repo.suite.rerun([result])[0]) == {red}


@pytest.mark.parametrize("later", ["process.exit(1)", 'jest.run(["-i", "later"])'])
def test_an_inherited_failure_does_not_excuse_what_else_a_wrapper_checks(project, later):
    wrapper = 'const jest = require("jest");\njest.run(["-i", "src"]).then(() => require("./broken") && %s);\n'
    files = {"run.js": wrapper % later, "broken.js": "module.exports = false;\n", "later.test.js": "throw 1;\n"}
    repo = project("jest 29", {**TWO_FILES, **files, "package.json": package({"test": "node run.js"})})
    before = repo.run()
    assert compare(before, repo.run(), failing(before)).clean
    repo.edit({"broken.js": "module.exports = true;\n"})
    assert not compare(before, repo.run(), failing(before)).clean


def test_each_jest_that_a_wrapper_runs_names_its_tests(project):
    wrapper = 'const { run } = require("jest");\nrun(["-i", "src/b"]).then(() => run(["-i", "src/a"]));\n'
    repo = project("jest 29", {**TWO_FILES, "run.js": wrapper, "package.json": package({"test": "node run.js"})})
    [result], red = repo.run(), red_test("jest 29")
    assert ran(result) == {red, f"{red} again", "src/b.test.js::other"}
    assert ran(repo.suite.rerun([result])[0]) == {red}


@pytest.mark.parametrize(
    "script",
    [
        "jest src/b --json --outputFile out.json && node read.js",
        "jest src/b --json > out.json && node read.js",
        "node run.js",
    ],
)
def test_a_project_gets_the_report_that_it_asked_jest_for(project, script):
    files = {
        "read.js": 'console.log(`It says ${require("./out.json").numPassedTests} passed`);\n',
        "run.js": 'require("jest").run(["src/b", "--json", "--outputFile=out.json"]).then(() => require("./read"));\n',
        "package.json": package({"test": script}),
    }
    [result] = project("jest 29", {**TWO_FILES, **files}).run()
    assert (result.status, result.passed_tests) == ("passed", ("src/b.test.js::other",)), result.output
    assert "It says 1 passed" in result.output


@runners("jest 30", "vitest 5", "mocha 12", "node 20")
def test_a_title_that_differs_on_each_run_is_rerun_with_its_file(project, runner):
    text = 'it(`draws ${Math.random()}`, () => assert.ok(false));\nit("steady", () => {});\n'
    repo = project(runner, {**TWO_FILES, "src/a.test.js": text})
    [again] = repo.suite.rerun(repo.run())
    assert [one.test_id.split()[0] for one in again.failures] == ["src/a.test.js::draws"], again.output
    assert again.passed_tests == ("src/a.test.js::steady",)


@runners("old jest", "jest 30", "vitest 5", "mocha 3", "mocha 12", "node 20")
def test_a_file_that_cannot_load_is_tried_once(project, runner):
    count_starts = 'echo >> "$TMPDIR/starts"; echo "start $(wc -l < "$TMPDIR/starts")"'
    counting = package({"test": f"{count_starts}; {RUNNERS[runner][2]}"})
    repo = project(runner, {**TWO_FILES, "src/a.test.js": f'require("./absent");\n{CASES}', "package.json": counting})
    result = repo.suite.run_only(repo.suite.specs[0].name, [red_test(runner)])
    assert not result.passed and "./absent" in describe([result])
    assert "start 1" in result.output


@runners("old jest")
def test_a_title_that_is_not_text_names_its_test(project, runner):
    text = 'describe("dates", () => { it([2010, 6], () => assert.ok(false)); it(7, () => {}); });\n'
    repo = project(runner, {**TWO_FILES, "src/a.test.js": text})
    [result] = repo.run()
    assert [one.test_id for one in result.failures] == ["src/a.test.js::dates 2010,6"], result.output
    assert set(result.passed_tests) == {"src/a.test.js::dates 7", "src/b.test.js::other"}
    assert ran(*repo.suite.rerun([result])) == {"src/a.test.js::dates 2010,6"}


@runners("mocha 11", "mocha 12")
def test_a_config_that_reads_the_command_line_finds_no_file_of_mafs(project, runner):
    config = """const { positionals } = require("node:util").parseArgs({ strict: false });
module.exports = { spec: positionals.length ? positionals : ["src/*.test.js"] };"""
    files = {**TWO_FILES, ".mocharc.cjs": config, "package.json": package({"test": "mocha"})}
    [result] = project(runner, files).run()
    assert [one.test_id for one in result.failures] == [red_test(runner)], result.output


@runners("mocha")
def test_a_projects_compiler_is_not_given_mafs_reporter(project, runner):
    hook = """const load = require.extensions[".js"];
require.extensions[".js"] = (module, file) => {
  if (!file.includes("node_modules") && !file.endsWith(".test.js")) throw new SyntaxError(file);
  load(module, file);
};"""
    [result] = project(runner, {**TWO_FILES, "hook.js": hook}, " --require ./hook.js").run()
    assert [one.test_id for one in result.failures] == [red_test(runner)], result.output


@runners("mocha")
def test_a_test_that_ends_twice_is_one_test_and_has_failed(project, runner):
    text = """it("red", (done) => { done(new Error("first")); done(); });
it("green at first", (done) => { done(); done(); });
it("waits", (done) => setTimeout(done, 50));
"""
    [result] = project(runner, {"src/a.test.js": text}).run()
    failed = {one.test_id for one in result.failures}
    assert "src/a.test.js::red" in failed and not any(test.endswith("(2)") for test in failed), result.output
    assert failed.isdisjoint(result.passed_tests)


@runners("mocha")
def test_the_test_inside_which_the_process_ends_is_named(project, runner):
    text = """it("green", () => {});
it("skips", function () { this.skip(); });
it("dies", () => process.kill(process.pid, "SIGKILL"));
it("never runs", () => {});
"""
    [result] = project(runner, {"src/a.test.js": text}).run()
    assert [one.test_id for one in result.failures if one.test_id] == ["src/a.test.js::dies"], result.output
    assert result.passed_tests == ("src/a.test.js::green",)


@runners()
def test_a_filter_selects_and_one_that_matches_nothing_fails(project, runner):
    repo, red = project(runner, TWO_FILES), red_test(runner)
    assert ran(repo.suite.run_tests(red, None)) == {red}
    assert ran(repo.suite.run_tests("(1+2) ag", None)) == {f"{red} again"}
    assert "No test ran" in describe([repo.suite.run_tests("absent", None)])


@runners("vitest", "mocha 11", "node", "jest 30")
def test_an_inherited_test_does_not_excuse_an_unhandled_rejection(project, runner):
    # Mocha itself passes over a rejection.
    raises = "throw" if runner.startswith("mocha") else "Promise.reject"
    late = f'it("late", () => {{ setTimeout(() => {{ {raises}(new Error("lost")); }}, 20); }});\n'
    waits = 'it("waits", () => new Promise((done) => setTimeout(done, 200)));\n'
    repo = project(runner, {"src/a.test.js": OLD + late + waits})
    [result] = repo.run()
    others = [one for one in result.failures if not one.test_id.endswith("old")]
    assert "lost" in " ".join(one.message for one in others), result.output


@runners("mocha")
@pytest.mark.parametrize(("hook", "ends_early"), [("beforeEach", True), ("afterEach", True), ("after", False)])
def test_a_hook_outside_any_suite_ends_mochas_run(project, runner, hook, ends_early):
    files = {**TWO_FILES, "src/0.test.js": f'{hook}(() => {{ throw new Error("no"); }});\n'}
    result = project(runner, files).suite.run_only("tests")
    assert (result.status, result.cut_short) == ("failed", ends_early)
    assert not any("did not finish" in failure.message for failure in result.failures)


@runners("jest", "vitest 5", "mocha 12", "node 24")
def test_a_failing_hook_is_a_failure_beside_a_failing_test(project, runner):
    hook = "afterAll" if runner.startswith(("jest", "vitest")) else "after"
    text = f'describe("s", () => {{ {OLD} {hook}(() => {{ throw new Error("lost"); }}); }});\n'
    [result] = project(runner, {"src/a.test.js": text}).run()
    assert [(one.test_id, "lost" in one.message) for one in result.failures if "old" not in one.test_id] == [
        ("src/a.test.js", True)
    ]


@pytest.mark.parametrize(
    ("runner", "flags"),
    [
        ("jest 29", """ --coverage --coverageThreshold='{"global":{"functions":90}}'"""),
        ("jest 30", """ --coverage --coverageThreshold='{"global":{"functions":90}}'"""),
        ("vitest 5", " --coverage --coverage.include=calc.js --coverage.thresholds.functions=90"),
        ("node 24", " --experimental-test-coverage --test-coverage-functions=90"),
    ],
)
def test_a_missed_threshold_is_a_failure_of_full_runs_only(project, runner, flags):
    files = {
        "calc.js": "exports.a = () => 1;\n",
        "src/a.test.js": f'require("../calc.js");\n{OLD}it("ok", () => {{}});',
    }
    repo = project(runner, files, flags)
    [result] = repo.run()
    assert [one.rule for one in unnamed(result)] == ["coverage"], result.output
    assert repo.suite.run_tests("ok", None).passed


@runners("jest 30", "vitest 5", "mocha 12", "node 24")
def test_the_rest_of_a_script_is_run(project, runner):
    repo = project(runner, {"src/a.test.js": OLD, "after.js": ""}, " && node after.js")
    before = repo.run()
    assert not unnamed(before[0])
    repo.edit({"after.js": 'console.log("3 links are dead"); process.exit(1);'})
    [failure] = unnamed(repo.run()[0])
    assert "3 links are dead" in failure.detail
    assert "strictEqual" not in failure.detail


@runners("jest 30", "vitest 5", "mocha 12")
def test_a_retried_test_is_one_test(project, runner):
    [result] = project(runner, {"src/a.test.js": FAILS_TWICE + RETRIES[runner.split()[0]] + OLD}).run()
    assert result.passed_tests == ("src/a.test.js::a",)
    assert [one.test_id for one in result.failures] == ["src/a.test.js::old"]


@runners("jest 30", "vitest 5", "mocha 11", "node 24")
def test_results_survive_stubs_that_tests_leave_in_place(project, runner):
    stubs = """it("stubs", () => {
      const fs = require("fs");
      const refuse = () => { throw new Error("stubbed"); };
      fs.writeFileSync = fs.appendFileSync = fs.mkdirSync = refuse;
      Date.now = () => 0;
      for (const name of Object.keys(process.env)) if (name.startsWith("MAF")) delete process.env[name];
    });"""
    [result] = project(runner, {"src/a.test.js": stubs}).run()
    assert (result.status, result.passed_tests) == ("passed", ("src/a.test.js::stubs",)), result.output


def test_results_survive_a_fake_file_system(project):
    text = 'const mock = require("mock-fs");\nbefore(() => mock({}));\nit("a", () => { JSON.stringify = null; });\n'
    [result] = project("mocha 11", {"src/a.test.js": text}).run()
    assert (result.status, result.passed_tests) == ("passed", ("src/a.test.js::a",)), result.output


@runners("node")
def test_node_credits_a_shared_test_to_the_file_that_ran_it(project, runner):
    shared = 'module.exports = () => require("node:test").it("shared", () => { throw new Error("no"); });\n'
    files = {"shared.js": shared, "src/a.test.js": 'require("../shared.js")();', "src/b.test.js": 'require("absent");'}
    [result] = project(runner, files).run()
    assert ran(result) == {"src/a.test.js::shared", "src/b.test.js"}
    assert "Cannot find module 'absent'" in describe([result])


def test_a_file_run_as_a_script_is_read_on_current_node(project):
    [result] = project("node 24", {"src/a.test.js": CASES}, checks=check("node src/a.test.js")).run()
    assert [(one.test_id, one.line) for one in result.failures] == [("calc > adds (1+2)", 3)]
    assert "calc > adds (1+2) again" in result.passed_tests


@runners("jest")
def test_types_are_checked_through_project_references(project, runner):
    options = {"types": [], "noEmit": True}
    files = {
        "package.json": json.dumps({"devDependencies": {"typescript": "*"}}),
        "tsconfig.json": '{\n  // The application.\n  "files": [], "references": [{"path": "./tsconfig.app.json"}],\n}',
        "tsconfig.app.json": json.dumps({"compilerOptions": options, "files": ["a.ts"]}),
        "a.ts": 'export const n: number = "";\n',
    }
    repo = project(runner, files)
    [result] = repo.run()
    assert [(one.file, one.rule) for one in result.failures] == [("a.ts", "TS2322")], result.output
    repo.edit({"a.ts": "export const n: number = 1;\n"})
    assert repo.run()[0].passed


@pytest.mark.parametrize("flags", ["-p no:flaky --reruns 2", "-p no:rerunfailures --force-flaky --max-runs 3 -n 1"])
def test_pytests_plugins(bench, flags):
    cases = """\
import freezegun
runs = []
def test_retried(): runs.append(1); assert len(runs) > 2
def test_fake_files(fs): fs.create_file("/a")
def test_fails_among_fake_files(fs): assert 1 == 2
@freezegun.freeze_time("2001-01-01")
def test_frozen(): pass
def unused():
    return 1
"""
    run = f"{INSTALLED.resolve()}/python/bin/python -m pytest {flags} --cov=. --cov-fail-under=100"
    [result] = bench({"test_x.py": cases}, checks=check(run)).run()
    assert set(result.passed_tests) == {f"test_x.py::test_{name}" for name in ("retried", "fake_files", "frozen")}
    assert [one.test_id or one.rule for one in result.failures] == [
        "test_x.py::test_fails_among_fake_files",
        "coverage",
    ]
