// What maf asked of a JavaScript runner, and where its probe writes: one line of JSON per event.
// Tests stub `fs`, `JSON` and `process`, so all that is needed later is bound, read or opened before any test runs.
const { spawnSync } = require("child_process");
const { openSync, readFileSync, writeSync } = require("fs");
const { join } = require("path");
const { stringify } = JSON;

const folder = process.env.MAF_REPORT_TO;
const request = JSON.parse(readFileSync(join(folder, "request"), "utf8"));
const wantedPaths = request.only.map((test) => join(request.root, test.split("::")[0]));
const stem = join(folder, `${process.pid}-${process.hrtime.bigint()}`);
const descriptor = openSync(`${stem}.jsonl`, "a");
let unwritten = "";

function flush() {
  try {
    writeSync(descriptor, unwritten);
    unwritten = "";
  } catch {
    // A test has put a fake file system in place. The events wait until it is gone.
  }
}

// If it never goes, another process has the real one.
process.on("exit", () => {
  if (unwritten) spawnSync("/bin/cat", { input: unwritten, stdio: ["pipe", descriptor, "ignore"] });
  unwritten = "";
});

exports.request = request;
exports.stem = stem;
exports.narrowed = request.only.length > 0 || request.titles.length > 0;

exports.write = (event, fields) => {
  unwritten += `${stringify({ event, ...fields })}\n`;
  flush();
};

exports.wantsFile = (file) =>
  wantedPaths.length === 0 || wantedPaths.some((path) => file === path || file.startsWith(`${path}/`));

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
exports.filePatterns = wantedPaths.map((path) => `^${escaped(path)}`);

// A regular expression for these titles. Runners join a suite's name to a test's with " " or with " > ".
exports.titlePattern = (titles) => {
  const literal = (title) => escaped(title).replace(/ > | /g, "(?: > | )");
  const any = `(?:${titles.map(literal).join("|")})`;
  return request.wholeTitles ? `(?:^| )${any}$` : any;
};

// A test may throw anything, and an error's stack need not hold its message.
exports.textOf = (error) => {
  const message = String(error?.message ?? error);
  const stack = String(error?.stack ?? "");
  return stack.includes(message) ? stack : `${message}\n${stack}`;
};
