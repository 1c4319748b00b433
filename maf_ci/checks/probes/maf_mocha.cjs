// A Mocha reporter that writes each result for maf, and narrows the run to the wanted tests.
const { inspect } = require("util");
const { narrowed, request, textOf, titlePattern, wantsFile, write } = require("./maf_report.cjs");

const print = console.log;
// Early versions put a space before the title of a test that is in no suite.
const titleOf = (test) => test.fullTitle().trimStart();

module.exports = function Reporter(runner) {
  write("begin");
  const counts = { pass: 0, fail: 0, pending: 0 };
  for (const event of Object.keys(counts)) runner.on(event, () => counts[event]++);
  neverBail(runner.suite);
  if (process.env.MAF_TRACE_NODE) require(process.env.MAF_TRACE_NODE).watchMocha(runner);
  if (narrowed) narrow(runner.suite, new RegExp(request.titles.length > 0 ? titlePattern(request.titles) : ""));
  // A test that calls `done` twice, or throws after its end, is reported again.
  const reported = new WeakSet();
  const report = (test, fields) => {
    write("case", { ...fields, again: reported.has(test) });
    reported.add(test);
  };
  // If the process is then killed, this says which test hung.
  runner.on("test", (test) => write("entered", { file: test.file ?? "", title: titleOf(test) }));
  runner.on("test end", () => write("left"));
  runner.on("pass", (test) => report(test, { file: test.file ?? "", title: titleOf(test) }));
  let gaveUp = false;
  runner.on("fail", (test, error) => {
    // When a hook outside any suite fails, Mocha drops every test that is still to come.
    gaveUp ||= test.type === "hook" && test.parent?.root && !test.title.startsWith('"after all"');
    const stack = `${textOf(error)}\n${valuesOf(error)}`;
    print(`Failed: ${titleOf(test)}\n${stack}`);
    const file = test.file ?? test.parent?.file;
    if (!file) write("thrown", { stack });
    // A hook is no test, and never passes. Its file answers for it.
    else report(test, { file, title: test.type === "hook" ? "" : titleOf(test), stack });
  });
  runner.on("end", () => {
    write(gaveUp ? "left" : "end");
    print(`${counts.pass} passing, ${counts.fail} failing, ${counts.pending} pending`);
  });
};

// Stopping early would hide which tests pass.
function neverBail(suite) {
  suite.bail(false);
  suite.suites.forEach(neverBail);
}

// Mocha adds its config's files to the command's, so the tests are dropped once they are loaded.
function narrow(suite, titles) {
  suite.tests = suite.tests.filter((test) => wantsFile(test.file ?? "") && titles.test(titleOf(test)));
  for (const inner of suite.suites) narrow(inner, titles);
}

// Chai's message shortens large values.
function valuesOf(error) {
  if (!error?.showDiff) return "";
  return `actual: ${inspect(error.actual, { depth: 6 })}\nexpected: ${inspect(error.expected, { depth: 6 })}`;
}
