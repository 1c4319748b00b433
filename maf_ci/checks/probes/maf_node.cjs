// Preloaded into Node: asks Jest, Vitest and Mocha for JSON results, through whatever wraps them, and narrows reruns.
const fs = require("fs");
const path = require("path");

const folder = process.env.MAF_RESULTS;
const runner = /^_?(jest|vitest|mocha)(\.[cm]?js)?$/.exec(path.basename(process.argv[1] || ""));

if (folder && runner) {
  // Test runs that the tests themselves start report nothing.
  delete process.env.MAF_RESULTS;
  const { root, only } = JSON.parse(fs.readFileSync(path.join(folder, "request"), "utf8"));
  const output = path.join(folder, `${require("crypto").randomBytes(8).toString("hex")}.json`);
  const files = [...new Set(only.map((test) => path.join(root, test.split("::")[0])))].filter((file) =>
    file.startsWith(process.cwd() + path.sep),
  );
  const added = {
    jest: [...files, "--json", `--outputFile=${output}`, "--testLocationInResults", "--bail=0"],
    vitest: [...files, "--reporter=default", "--reporter=json", `--outputFile.json=${output}`],
    mocha: ["--reporter", "json", "--reporter-option", `output=${output}`, "--no-bail"],
  }[runner[1]];
  // A threshold of coverage would fail a run of only some tests.
  if (files.length && runner[1] !== "mocha") {
    process.argv = [...process.argv.filter((word) => !word.startsWith("--coverage")), "--coverage=false"];
  }
  const end = process.argv.indexOf("--");
  if (end >= 0) process.argv.splice(end, 1);
  process.argv.push(...added);
}
