// Loaded into each Node process of a traced check. It learns from the runner where tests begin and end, and records the
// lines that each one ran. Under a runner that it does not know, a whole process counts as one test.
const { openSync, readFileSync, writeSync } = require("fs");
const Module = require("module");
const Counters = require("./maf_trace_v8.cjs");
const { stringify } = JSON;

const MAX_PASSING = 400;

const job = JSON.parse(readFileSync(process.env.MAF_TRACE_JOB, "utf8"));
const output = openSync(job.output, "a");
const counters = new Counters(job.root);

let sawTests = false;
let tracing = false;
let countersAreFresh = false;
let passingLeft = MAX_PASSING;

// Each reading takes milliseconds, so only the chosen tests get one. A runner that names none has the first ones traced.
function begin(title) {
  sawTests = true;
  tracing = job.titles.length === 0 || job.titles.some((whole) => whole.endsWith(title));
  if (tracing && !countersAreFresh) counters.reset();
  countersAreFresh = false;
}

function end(failed) {
  if (!tracing || !(failed || passingLeft-- > 0)) return;
  const lines = counters.take();
  countersAreFresh = true;
  try {
    if (Object.keys(lines).length > 0) writeSync(output, `${stringify({ failed, lines })}\n`);
  } catch {
    // The test has put a fake file system in place.
  }
}

function watchMocha(runner) {
  runner.on("test", (test) => begin(test.title));
  runner.on("test end", (test) => test.pending || end(test.state === "failed"));
}

// Vitest runs tests in workers, which a setup file reaches. maf has put one into the tree, where it can import Vitest.
function watchVitest(vitest) {
  for (const config of new Set([vitest, ...(vitest.projects ?? [])].map((project) => project.config))) {
    config.setupFiles.unshift(job.vitestSetup);
  }
}

// Jest tells its environment of each test.
function watchJest({ prototype }) {
  const { handleTestEvent } = prototype;
  prototype.handleTestEvent = function (event, state) {
    if (event.name === "test_start") begin(event.test.name);
    if (event.name === "test_done") end(event.test.errors.length > 0);
    return handleTestEvent?.call(this, event, state);
  };
}

function watchTape({ prototype }) {
  const { run } = prototype;
  // tape catches nothing, so a test that throws ends with the process.
  let running = false;
  process.on("exit", () => running && end(true));
  prototype.run = function () {
    let failed = false;
    running = true;
    begin(this.name);
    this.on("result", (result) => (failed = failed || result.ok === false));
    this.once("end", () => {
      running = false;
      end(failed);
    });
    return run.call(this);
  };
}

function watchNodeTest() {
  const { afterEach, beforeEach } = require("node:test");
  beforeEach((test) => begin(test.name));
  afterEach((test) => end(test.passed === false));
}

const watched = new WeakSet();
function watch(runner, how) {
  if (typeof runner !== "function" || watched.has(runner)) return;
  watched.add(runner);
  how(runner);
}

const { _load } = Module;
Module._load = function (request, parent, ...rest) {
  const loaded = _load.call(this, request, parent, ...rest);
  if (/jest-environment-(node|jsdom)(\/build\/index\.js)?$/.test(request)) watch(loaded.default ?? loaded, watchJest);
  if (request === "./lib/test" && parent?.filename?.endsWith("/tape/index.js")) watch(loaded, watchTape);
  return loaded;
};

if (process.env.NODE_TEST_CONTEXT) watchNodeTest();

process.on("exit", (status) => {
  if (sawTests || job.titles.length > 0) return;
  tracing = true;
  end(status !== 0);
});

module.exports = { begin, end, watchMocha, watchVitest };
