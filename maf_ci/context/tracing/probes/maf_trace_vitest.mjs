// A Vitest setup file that tells the tracer of each test.
import { createRequire } from "node:module";
import { afterEach, beforeEach } from "vitest";

const { begin, end } = createRequire(process.env.MAF_TRACE_JOB)("./maf_trace.cjs");

beforeEach(({ task }) => begin(task.name));
afterEach(({ task }) => end(task.result?.state === "fail"));
