// Preloaded into Node: has Jest, Vitest, Mocha and `node --test` report to maf and run only the wanted tests,
// through whatever wraps them.
const { existsSync, readFileSync, realpathSync, writeFileSync, writeSync } = require("fs");
const Module = require("module");
const { basename, join, resolve } = require("path");

const BEGIN_MARK = "\n[maf: tests begin]\n";
const END_MARK = "\n[maf: tests end]\n";
const FILE_MARK = "[maf: test file]\n";
const MOCHA_REPORTER = join(__dirname, "maf_mocha.cjs");

let jestRuns = 0;
const owedReports = [];

const FLAGS = {
  jest({ request, narrowed, stem, titlePattern, filePatterns }) {
    const reportFile = `${stem}-${++jestRuns}.json`;
    const [ownFile] = dropFlag(/^--outputFile$/);
    if (process.argv.includes("--json")) oweReport(reportFile, ownFile);
    dropFlag(/^(--bail|-b)$/);
    const flags = ["--json", `--outputFile=${reportFile}`, "--bail=0"];
    if (narrowed) {
      dropFlag(/^--filter$/);
      // Earlier versions have no filter. Patterns add to those of the command, so more may run than is wanted.
      const files = runnerVersion() < 23 ? filePatterns : [`--filter=${join(__dirname, "maf_jest.cjs")}`];
      flags.push("--passWithNoTests", ...withoutCoverage(), ...files);
    }
    return [...flags, ...titleFlag(request, titlePattern)];
  },
  vitest({ request, narrowed, titlePattern }) {
    const flags = ["--reporter=default", `--reporter=${loadedByNode("maf_vitest.mjs")}`];
    if (narrowed) flags.push(...withoutCoverage());
    return [...flags, ...titleFlag(request, titlePattern)];
  },
  mocha({ narrowed }) {
    dropFlag(/^(--reporter|-R)$/);
    // As one word, since a config file that reads the command line would take a second for a test file.
    const flags = [`--reporter=${MOCHA_REPORTER}`];
    // Earlier versions cannot run in parallel, and may refuse flags that they do not know.
    if (!(runnerVersion() >= 8)) return flags;
    // In parallel, the reporter does not get to see the tests before they run.
    return [...flags, "--no-bail", ...(narrowed ? ["--no-parallel"] : [])];
  },
};

// Jest writes one report, which goes to maf. A project that asked for it gets a copy, since a later step may read it.
function oweReport(reportFile, ownFile) {
  owedReports.push({ reportFile, ownFile: ownFile && resolve(ownFile) });
  process.once("exit", handOverReports);
}

function handOverReports() {
  for (const { reportFile, ownFile } of owedReports.splice(0)) {
    if (!existsSync(reportFile)) continue;
    if (ownFile) writeFileSync(ownFile, readFileSync(reportFile));
    else process.stdout.write(readFileSync(reportFile));
  }
}

// Vite may refuse to load a file outside the project, but leaves a `data:` address to Node.
function loadedByNode(file) {
  const address = require("url").pathToFileURL(join(__dirname, file));
  return `data:text/javascript,${encodeURIComponent(`export { default } from "${address}";`)}`;
}

// The major version, or NaN if the runner does not lie in its package.
function runnerVersion() {
  try {
    return parseInt(require(join(realpathSync(process.argv[1]), "../../package.json")).version);
  } catch {
    return NaN;
  }
}

// Removes a flag and its value from the command, for runners that refuse one twice. Returns the values.
function dropFlag(flag) {
  const values = [];
  for (let at = process.argv.length - 1; at > 1; at--) {
    const [name, value] = process.argv[at].split("=");
    if (!flag.test(name)) continue;
    const next = process.argv[at + 1] ?? "-";
    const valueFollows = value === undefined && (/^(--bail|-b)$/.test(name) ? /^\d+$/ : /^[^-]/).test(next);
    process.argv.splice(at, valueFollows ? 2 : 1);
    values.push(valueFollows ? next : value);
  }
  return values;
}

// A threshold of coverage would fail a run of only some tests.
function withoutCoverage() {
  dropFlag(/^--coverage[.A-Z]/);
  process.argv = process.argv.filter((word) => !/^--(coverage|collectCoverage)(=|$)/.test(word));
  return ["--coverage=false"];
}

function titleFlag(request, titlePattern) {
  if (request.titles.length === 0) return [];
  dropFlag(/^(-t|--testNamePattern)$/);
  return [`--testNamePattern=${titlePattern(request.titles)}`];
}

// Takes the variable, so that test runs which the tests themselves start report nothing.
function claim() {
  process.env.MAF_REPORT_TO = process.env.MAF_RESULTS;
  delete process.env.MAF_RESULTS;
  const report = require("./maf_report.cjs");
  reportCrashes(report);
  return report;
}

// For a process that does nothing but run tests.
function claimProcess() {
  const report = claim();
  if (report.request.carryOn) exitAsIfPassed();
  return report;
}

function addFlags(runner, report) {
  const end = process.argv.indexOf("--");
  if (end >= 0) process.argv.splice(end, 1);
  const flags = FLAGS[runner](report);
  process.argv.push(...flags);
}

function reportCrashes({ write, textOf }) {
  process.on("uncaughtExceptionMonitor", (error) => {
    // A runner that listens blames a test, and reports that itself.
    if (process.listenerCount("uncaughtException") === 0) write("thrown", { stack: textOf(error) });
  });
}

// Lets the rest of the command run. Runners set their status in listeners of their own, so this comes after them all.
function exitAsIfPassed() {
  writeSync(2, BEGIN_MARK);
  const { emit, reallyExit } = process;
  // `process.exit` ends in this one, also when a listener calls it.
  process.reallyExit = () => {
    writeSync(2, END_MARK);
    reallyExit.call(process, 0);
  };
  process.emit = function (event, ...values) {
    const listened = emit.call(this, event, ...values);
    if (event === "exit") process.reallyExit();
    return listened;
  };
}

// Node has read its own flags before it loads this file, so adding a reporter takes a second process.
function restartNodeTest({ request, titlePattern }) {
  const given = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? "").split(" ")];
  const names = (flag) => given.some((word) => word.split("=")[0] === flag);
  const flags = [];
  if (!names("--test-reporter")) flags.push(`--test-reporter=${parseInt(process.versions.node) < 23 ? "tap" : "spec"}`);
  if (!names("--test-reporter-destination")) flags.push("--test-reporter-destination=stdout");
  flags.push(`--test-reporter=${join(__dirname, "maf_node_test.cjs")}`, "--test-reporter-destination=stderr");
  if (request.titles.length > 0) {
    // Node 20 matches one level's name, and a subtest exists only once its parent runs.
    const levels = request.titles.map((title) => title.split(" > ").at(request.wholeTitles ? -1 : 0));
    flags.push(`--test-name-pattern=${titlePattern(levels)}`);
  }
  let own = process.execArgv;
  if (request.only.length > 0 || request.titles.length > 0) {
    own = own.filter((word) => !/^--test-coverage-(lines|branches|functions)=/.test(word));
  }
  const { status, signal } = require("child_process").spawnSync(
    process.execPath,
    [...own, ...flags, ...process.argv.slice(1)],
    { stdio: "inherit", env: { ...process.env, MAF_NODE_TEST: "1" } },
  );
  process.exit(status ?? 128 + require("os").constants.signals[signal]);
}

// `node --test` runs each file in a process of its own.
function startTestFile() {
  delete process.env.MAF_NODE_TEST;
  const { wantsFile, write } = require("./maf_report.cjs");
  if (!wantsFile(process.argv[1])) process.exit(0);
  // Events name the file that called `test()`, which may be a helper. Output is credited to the file that ran.
  writeSync(1, FILE_MARK);
  // Node says nothing of a process that dies once one of its tests has failed.
  write("begin");
  process.on("exit", (status) => {
    if (status <= 1) write("end");
  });
}

function canLoadJest() {
  try {
    return Boolean(Module.createRequire(realpathSync(process.argv[1])).resolve("jest"));
  } catch {
    return false;
  }
}

// A wrapper such as kcd-scripts starts no program called jest. It calls `run`, which Jest takes from jest-cli.
function watchForJest() {
  const load = Module.prototype.require;
  Module.prototype.require = function (name) {
    const loaded = load.apply(this, arguments);
    if (name !== "jest-cli" || typeof loaded?.run !== "function") return loaded;
    const file = Module.createRequire(this.filename).resolve(name);
    const run = (words, ...more) => runWrappedJest(file, words, (all) => loaded.run(all, ...more));
    return Object.create(loaded, { run: { value: run, enumerable: true } });
  };
}

async function runWrappedJest(file, words, run) {
  const own = process.argv;
  const given = words ?? own.slice(2);
  if (!Array.isArray(given) || !(process.env.MAF_RESULTS || jestRuns > 0)) return run(words);
  const report = jestRuns > 0 ? require("./maf_report.cjs") : claim();
  process.argv = [own[0], file, ...given.map(String)];
  addFlags("jest", report);
  const all = process.argv.slice(2);
  process.argv = own;
  const runAndHandOver = (flags) => run(flags).then(handOverReports);
  if (!report.request.carryOn) return runAndHandOver(all);
  // Only Jest's failure is passed over, since the wrapper may go on to check something else.
  writeSync(2, BEGIN_MARK);
  await runAndHandOver([...all, "--testFailureExitCode=0"]);
  writeSync(2, END_MARK);
}

const runner = /^_?(jest|vitest|mocha)(\.[cm]?js)?$/.exec(basename(process.argv[1] ?? ""))?.[1];
const runsNodeTest = process.execArgv.includes("--test") && process.allowedNodeEnvironmentFlags.has("--test-reporter");

if (process.env.MAF_NODE_TEST && process.env.NODE_TEST_CONTEXT) {
  startTestFile();
} else if (process.env.MAF_RESULTS && runsNodeTest) {
  restartNodeTest(claimProcess());
} else if (process.env.MAF_RESULTS && runner) {
  addFlags(runner, claimProcess());
} else if (process.env.MAF_RESULTS && canLoadJest()) {
  watchForJest();
}

// Loaded now, since a project's own hook, such as babel-register, would compile it later and might not parse it.
if (process.argv.some((word) => word.endsWith(MOCHA_REPORTER))) require(MOCHA_REPORTER);

// For the first prompt, maf runs the failing tests once more to see which lines they run.
// The process that `node --test` starts first runs none, and has no inspector.
if (process.env.MAF_TRACE_NODE && !runsNodeTest) require(process.env.MAF_TRACE_NODE);
