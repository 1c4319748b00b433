// A Vitest reporter that writes each result for maf, and narrows the run to the wanted files.
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);
const { narrowed, textOf, wantsFile, write } = require("./maf_report.cjs");

const described = (errors) => (errors ?? []).map((error) => `${textOf(error)}\n${error?.diff ?? ""}`).join("\n");

export default class Reporter {
  onInit(vitest) {
    this.vitest = vitest;
    write("begin");
    // Failed tests would otherwise hide the tests after them, and a missed threshold.
    for (const { config } of [vitest, ...(vitest.projects ?? [])]) config.bail = 0;
    vitest.config.coverage.reportOnFailure = true;
    if (narrowed) narrow(vitest.config);
    if (process.env.MAF_TRACE_NODE) require(process.env.MAF_TRACE_NODE).watchVitest(vitest);
  }

  // Vitest 3 calls both of these, earlier versions only the first, and later ones only the second.
  onFinished() {
    this.onTestRunEnd();
  }

  onTestRunEnd() {
    if (this.ended) return;
    this.ended = true;
    const { config, state } = this.vitest;
    for (const file of state.getFiles()) writeSuite(file, file.filepath, []);
    if (!config.dangerouslyIgnoreUnhandledErrors) {
      for (const error of state.getUnhandledErrors()) write("thrown", { stack: textOf(error) });
    }
    write("end");
  }
}

// More files on the command line would widen the run, whereas the sequencer sees what the command selected.
function narrow(config) {
  config.passWithNoTests = true;
  config.sequence.sequencer = class extends config.sequence.sequencer {
    async sort(specifications) {
      const sorted = await super.sort(specifications);
      return sorted.filter((specification) => wantsFile(specification.moduleId ?? specification[1]));
    }
  };
}

function writeSuite(suite, file, titles) {
  if (suite.result?.errors?.length) write("case", { file, title: "", stack: described(suite.result.errors) });
  for (const task of suite.tasks) {
    const path = [...titles, task.name].filter(Boolean);
    const title = path.join(" > ");
    if (task.type === "suite") writeSuite(task, file, path);
    else if (task.result?.state === "pass") write("case", { file, title });
    else if (task.result?.state === "fail") write("case", { file, title, stack: described(task.result.errors) });
    else write("case", { file, title, skipped: true });
  }
}
