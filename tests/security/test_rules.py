"""Each static rule on code that it must flag, and on its nearest harmless neighbour. A comment marks what blocks."""

import re

import pytest

from maf_ci.config.gate import GateSettings
from maf_ci.security.edits import Comparison
from maf_ci.security.gate import Scanners
from maf_ci.security.redaction import Redactor
from maf_ci.security.source import FileEdit, FileVersion

PYTHON = """\
import asyncio, hashlib, os, pickle, random, ssl, subprocess, requests, yaml
assert random.random()
subprocess.run(["ls", name])
subprocess.run("ls | wc", shell=True)
subprocess.run(name, shell=True)  # command-injection
os.system("ls " + name)  # command-injection
asyncio.create_subprocess_shell(f"ls {name}")  # command-injection
asyncio.create_subprocess_shell("ls")
eval("1 + 1")
eval("1 + " + name)  # code-injection
db.execute(f"SELECT a FROM b WHERE c = {name}")  # sql-injection
pickle.loads(name)  # unsafe-deserialization
yaml.load(name)  # unsafe-deserialization
yaml.load(name, Loader=yaml.UnsafeLoader)  # unsafe-deserialization
yaml.load(name, Loader=Own)
hashlib.md5(name)
requests.get(name, verify=False)  # tls-verification
context.verify_mode = ssl.CERT_NONE  # tls-verification
def view():
    given = request.args["f"]
    path = os.path.join(ROOT, given)
    open(path)  # path-traversal
    open(os.path.basename(given))
    render_template_string(given)  # code-injection
"""
SCRIPT = """\
exec("ls " + dir); // command-injection
child_process.execSync(`ls ${dir}`); // command-injection
exec("ls" + " -l");
exec(`ls ${FOLDER} ${quote(dir)}`);
const line = `ls ${dir}`;
exec(line); // command-injection
pattern.exec("a" + b);
spawn("sh", ["-c", line]); // command-injection
spawn("sh", ["-c", "ls", dir]);
spawn(line, { shell: true }); // command-injection
db.query("SELECT a FROM b WHERE c = '" + c + "'"); // sql-injection
db.query(`DELETE FROM b WHERE c = ${c}`); // sql-injection
db.query(sql`DELETE FROM b WHERE c = ${c}`);
eval(code); // code-injection
eval("1");
new Function("a", code); // code-injection
unserialize(code); // unsafe-deserialization
connect({ rejectUnauthorized: false }); // tls-verification
function serve(req, res) {
  const { file } = req.query;
  const full = path.join(root, file);
  fs.readFile(full); // path-traversal
  fs.readFile(path.join(root, path.basename(file)));
  res.sendFile(file, { root });
  if (!full.startsWith(root)) return;
  fs.readFile(full);
}
"""
GO = """\
package main
const table = "t"
func serve(w http.ResponseWriter, r *http.Request) {
    exec.Command("sh", "-c", line) // command-injection
    exec.Command("sh", "-c", "ls", line)
    exec.Command(r.FormValue("x")) // command-injection
    db.Query("SELECT a FROM b WHERE c = " + c) // sql-injection
    db.Query("SELECT a FROM " + table + " WHERE c = ?", c)
    db.Query(fmt.Sprintf("SELECT a FROM b WHERE c = '%s'", c)) // sql-injection
    db.Query(fmt.Sprintf("SELECT a FROM b LIMIT %d", c))
    name := r.URL.Query().Get("f")
    full := filepath.Join(root, name)
    os.Open(full) // path-traversal
    os.Open(filepath.Base(name))
    vm.RunString(name) // code-injection
    gob.NewDecoder(r.Body) // unsafe-deserialization
    gob.NewDecoder(file)
    config := tls.Config{InsecureSkipVerify: true} // tls-verification
    config.InsecureSkipVerify = option
}
"""
WORKFLOW = """\
on: pull_request_target
jobs:
  a:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: echo "é ${{ github.ref_name }}"
      - run: echo "${{ github.event.pull_request.title }}" # template-injection
"""
ACTION = """\
name: a
description: b
runs:
  using: composite
  steps:
    - shell: bash
      run: echo "${{ github.head_ref }}" # template-injection
"""
FILES = {
    "app.py": PYTHON,
    "bin/tool": f"#!/usr/bin/env python3\n{PYTHON}",
    "windows.PY": "\ufeff" + PYTHON.replace("\n", "\r\n"),
    ".hidden/app.js": SCRIPT,
    "view.tsx": f"const view = <a href={{b}} />;\n{SCRIPT}",
    "cast.ts": f"const a = <any>b;\n{SCRIPT}",
    "View.vue": f'<template>\neval(a)\n</template>\n<script\n  generic="T extends A<B>">\n{SCRIPT}</script>\n<style/>',
    "view.svelte": f"<script module>let a</script>\n<p>eval(a)</p><script>\n{SCRIPT}</script>",
    "main.go": GO,
    ".github/workflows/a.yml": WORKFLOW,
    "tools/action.yaml": ACTION,
    "reordered.c": "int a;\nif (admin\u202e) {} // hidden-characters\n",
    "tests/urls.json": '"\u202e"\n',
    "chain.js": "q = 'SELECT a FROM b' + // sql-injection\n" + "'c' +\n" * 1000 + "d\n",
    "arabic.md": "\u202bنص\u202c\n",
}


def scan(files):
    edits = [
        FileEdit(FileVersion(path, text if isinstance(text, bytes) else text.encode())) for path, text in files.items()
    ]
    return Scanners(GateSettings(), Redactor()).scan([Comparison([edits])]).findings


@pytest.fixture(scope="module")
def findings():
    return scan(FILES)


@pytest.mark.parametrize("path", FILES)
def test_blocks_the_marked_lines_and_no_others(findings, path):
    marks = (re.search(r" (?:#|//) ([a-z-]+)$", line) for line in FILES[path].splitlines())
    expected = [(number, mark[1]) for number, mark in enumerate(marks, 1) if mark]
    assert sorted((f.line, f.category) for f in findings if f.file == path and f.reaches("high")) == expected


def test_tests_are_lenient_and_assert_is_no_finding():
    findings = scan({"tests/test_a.py": "assert a\npassword = 'x'\neval(a)\n", "a.spec.ts": "eval(a)"})
    assert [(f.place, f.severity) for f in findings] == [("a.spec.ts:1", "low"), ("tests/test_a.py:3", "low")]


def test_a_command_of_unknown_origin_is_noted():
    assert [(f.line, f.severity) for f in scan({"a.js": "execSync(line);\nexecSync(LINE);"})] == [(1, "medium")]


def test_a_file_that_does_not_parse_is_reported():
    findings = scan({"a.py": "def (:\n", ".github/workflows/a.yml": "on: [\n"})
    assert [(f.source, f.category) for f in findings] == [("zizmor", "unscanned"), ("ruff", "unscanned")]


def test_no_encoding_or_line_end_hides_code():
    findings = scan({"latin.py": b"# coding: latin-1\n# caf\xe9\neval(a)\n", "mac.py": b"# note\reval(a)\r"})
    assert [f.place for f in findings] == ["latin.py:3", "mac.py:2"]


def test_a_query_that_binds_its_values_blocks_only_for_a_value_or_a_request():
    lines = [
        "db.query(`SELECT a FROM b ${joins} WHERE c = $1 ${filters}`, values);",
        "db.query(`SELECT a FROM b WHERE c = $1 AND d = ${d}`, values);",
        "db.query(`SELECT a FROM b WHERE c = ? ORDER BY ${order}`, values);",
        "function f(req) { const more = req.query.more; db.query(`SELECT a FROM b WHERE c = ? ${more}`, values); }",
        "db.query(`SELECT a FROM b WHERE ${condition}`);",
    ]
    findings = sorted(scan({"a.js": "\n".join(lines)}), key=lambda finding: finding.line)
    assert [finding.severity for finding in findings] == ["medium", "high", "high", "high", "high"]
