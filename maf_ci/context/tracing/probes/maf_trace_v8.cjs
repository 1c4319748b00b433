// Reads V8's own coverage counters, as c8 and the runners' `v8` providers do, and gives lines of the repository's files.
// Tests stub `fs` and `JSON`, so what is needed later is bound now.
const { readFileSync } = require("fs");
const { Session } = require("inspector");
const { SourceMap } = require("module");
const { dirname, relative, resolve } = require("path");
const { fileURLToPath } = require("url");
const { parse } = JSON;

// Roughly where each statement begins. Compiled code may have many on one line.
const STATEMENT = /[^\s;{}()[\],][^;{}\n]*/g;
const VITEST_WRAPPER = "'use strict';async (";
const COMMENT = /^(\/\/|\/?\*)/;

const pathOf = (url) => (url.startsWith("file:") ? fileURLToPath(url) : url.split("?")[0]);

module.exports = class Counters {
  constructor(root) {
    this.root = root;
    this.scripts = new Map();
    this.session = new Session();
    this.session.connect();
    this.session.on("Debugger.scriptParsed", ({ params }) => {
      if (this.ownPath(params.url)) this.scripts.set(params.scriptId, params);
    });
    this.ask("Debugger.enable");
    // A `debugger` statement would otherwise stop the run.
    this.ask("Debugger.setSkipAllPauses", { skip: true });
    this.ask("Profiler.enable");
    this.ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  }

  // A session on its own thread answers before `post` returns.
  ask(method, parameters = {}) {
    let answer;
    this.session.post(method, parameters, (error, result) => (answer = result));
    return answer;
  }

  ownPath(url) {
    if (!/^(\/|file:\/\/\/)/.test(url)) return "";
    const path = relative(this.root, pathOf(url));
    return path.startsWith("..") || path.includes("node_modules/") ? "" : path;
  }

  // Reading the counters also sets them to zero.
  reset() {
    return this.ask("Profiler.takePreciseCoverage")?.result ?? [];
  }

  // The lines that have run since the last reading, by file.
  take() {
    const lines = new Map();
    for (const { scriptId, functions } of this.reset()) {
      const script = this.scripts.get(scriptId);
      if (!script) continue;
      script.statements = script.statements ?? this.statementsOf(script);
      for (const { path, line } of thoseRun(script.statements, functions)) {
        lines.set(path, (lines.get(path) ?? new Set()).add(line));
      }
    }
    return Object.fromEntries([...lines].map(([path, numbers]) => [path, [...numbers]]));
  }

  // Each statement's offset in the script, and its place in the file that a person wrote.
  statementsOf(script) {
    const source = this.ask("Debugger.getScriptSource", { scriptId: script.scriptId })?.scriptSource ?? "";
    const placeOf = this.mapping(script, source);
    const statements = [];
    let start = 0;
    source.split("\n").forEach((text, line) => {
      for (const { index } of COMMENT.test(text.trimStart()) ? [] : text.matchAll(STATEMENT)) {
        const place = placeOf(line, index);
        if (place?.path) statements.push({ offset: start + index, ...place });
      }
      start += text.length + 1;
    });
    return statements;
  }

  // TypeScript, and all that Jest or Vitest loads, is compiled first, and comes with a source map.
  mapping({ url, sourceMapURL }, source) {
    const found = sourceMapURL ? readMap(pathOf(url), sourceMapURL) : keptByVitest(pathOf(url));
    if (!found) {
      const path = source.startsWith(VITEST_WRAPPER) ? "" : this.ownPath(url);
      return (line) => ({ path, line: line + 1 });
    }
    return (line, column) => {
      const entry = found.map.findEntry(line, column);
      if (entry.generatedLine !== line || !entry.originalSource) return undefined;
      const file = found.onlySource ?? resolve(found.folder, pathOf(entry.originalSource));
      return { path: this.ownPath(file), line: entry.originalLine + 1 };
    };
  }
};

function readMap(script, address) {
  try {
    const inline = address.startsWith("data:");
    const file = inline ? script : resolve(dirname(script), address);
    const payload = parse(inline ? Buffer.from(address.split(",").pop(), "base64") : readFileSync(file));
    // Runners disagree on what the source's path is relative to, but then it is the script's own.
    const isItself = payload.sources.length === 1 && script.endsWith(`/${payload.sources[0].split("/").pop()}`);
    const folder = resolve(dirname(file), pathOf(payload.sourceRoot ?? ""));
    return { map: new SourceMap(payload), folder, onlySource: isItself ? script : undefined };
  } catch {
    return undefined;
  }
}

// From version 5, Vitest keeps a module's map beside its code.
function keptByVitest(script) {
  const payload = globalThis.__vitest_worker__?.evaluatedModules?.getModuleSourceMapById?.(script)?.map;
  return payload && { map: new SourceMap(payload), onlySource: script };
}

// V8 lists outer ranges before those inside them, so the last range that holds a statement gives its count.
function thoseRun(statements, functions) {
  const run = new Uint8Array(statements.length);
  for (const { startOffset, endOffset, count } of functions.flatMap(({ ranges }) => ranges)) {
    run.fill(count > 0 ? 1 : 0, firstFrom(statements, startOffset), firstFrom(statements, endOffset));
  }
  return statements.filter((_, index) => run[index]);
}

function firstFrom(statements, offset) {
  let [low, high] = [0, statements.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (statements[middle].offset < offset) low = middle + 1;
    else high = middle;
  }
  return low;
}
