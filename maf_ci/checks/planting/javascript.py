"""Failing tests for Jest, Vitest, Mocha, `node --test` and their kin, in JavaScript or TypeScript."""

import re
from collections.abc import Collection

from maf_ci.checks.planting.planted import PlantedFile, PlantedTest

THROW = "throw"

# Each gives what `expect` takes, and what follows it.
_EXPECTATIONS = {
    "toBe": ("1", "toBe(2)"),
    "toEqual": ("[1]", "toEqual([2])"),
    "toStrictEqual": ("[1]", "toStrictEqual([2])"),
    "toBeTruthy": ("0", "toBeTruthy()"),
    "toBeFalsy": ("1", "toBeFalsy()"),
    "toBeNull": ("1", "toBeNull()"),
    "toBeNaN": ("1", "toBeNaN()"),
    "toBeDefined": ("undefined", "toBeDefined()"),
    "toBeUndefined": ("1", "toBeUndefined()"),
    "toBeCloseTo": ("1", "toBeCloseTo(2)"),
    "toBeGreaterThan": ("1", "toBeGreaterThan(2)"),
    "toBeLessThan": ("2", "toBeLessThan(1)"),
    "toBeInstanceOf": ("{}", "toBeInstanceOf(Map)"),
    "toContain": ("[1]", "toContain(2)"),
    "toHaveLength": ("[1]", "toHaveLength(2)"),
    "toHaveProperty": ("{}", 'toHaveProperty("a")'),
    "toMatch": ('"a"', "toMatch(/b/)"),
    "toMatchObject": ("{ a: 1 }", "toMatchObject({ a: 2 })"),
    "toMatchInlineSnapshot": ("1", 'toMatchInlineSnapshot("2")'),
    "toThrow": ("() => {}", "toThrow()"),
    "toThrowError": ("() => {}", "toThrowError()"),
    "to.equal": ("1", "to.equal(2)"),
    "to.eql": ("[1]", "to.eql([2])"),
    "to.deep.equal": ("[1]", "to.deep.equal([2])"),
    "to.be.true": ("false", "to.be.true"),
    "to.be.false": ("true", "to.be.false"),
    "to.include": ("[1]", "to.include(2)"),
    "to.contain": ("[1]", "to.contain(2)"),
    "to.match": ('"a"', "to.match(/b/)"),
    "to.throw": ("() => {}", "to.throw()"),
}
# Node's and Chai's `assert`, and the `t` of tape, tap and AVA.
_ASSERT_ARGUMENTS = {
    "equal": "1, 2",
    "equals": "1, 2",
    "strictEqual": "1, 2",
    "is": "1, 2",
    "same": "[1], [2]",
    "deepEqual": "[1], [2]",
    "deepStrictEqual": "[1], [2]",
    "notEqual": "1, 1",
    "notStrictEqual": "1, 1",
    "notDeepEqual": "[1], [1]",
    "ok": "false",
    "true": "false",
    "false": "true",
    "isTrue": "false",
    "isFalse": "true",
    "match": '"a", /b/',
    "throws": "() => {}",
    "rejects": "async () => {}",
}
_FAILING_CODE = {
    THROW: "throw new Error()",
    "assert": "assert(false)",
    "should.equal": "(1).should.equal(2)",
    "should.eql": "[1].should.eql([2])",
    **{f"expect.{name}": f"expect({given}).{rest}" for name, (given, rest) in _EXPECTATIONS.items()},
    **{
        f"{owner}.{name}": f"await {owner}.{name}({given})"
        for name, given in _ASSERT_ARGUMENTS.items()
        for owner in ("assert", "t", "t.assert")
    },
}
_EXPECTATION = re.compile(r"\)\s*\.(?:(?:not|resolves|rejects)\s*\.)*(to(?:\.deep|\.be)?\.?\w+)")
_ASSERTION = re.compile(r"(?<![\w.])(assert(?=\()|(?:assert|t\.assert|t)\.\w+)|\.(should\.\w+)")
_DECLARATION = re.compile(r"(?<![\w.])(it|test|describe)(?:\.\w+)?\s*[(`]")


def assertions_in(source: str) -> set[str]:
    """The kinds of assertion that a file uses, of those that maf can plant."""
    if not {"it", "test"} & set(_DECLARATION.findall(source)):
        return set()
    used = {THROW}
    used.update(f"expect.{name}" for name in _EXPECTATION.findall(source))
    used.update(called or should for called, should in _ASSERTION.findall(source))
    return used & _FAILING_CODE.keys()


def plant(path: str, source: str, assertions: Collection[str], mark: str) -> PlantedFile:
    """One test for each kind, declared as the file declares its own."""
    declared = set(_DECLARATION.findall(source))
    declare = "it" if "it" in declared else "test"
    suite = f"{mark} > " if "describe" in declared else ""
    lines, tests = [], []
    for number, assertion in enumerate(sorted(assertions)):
        name = f"case {mark} {number:02}"
        # To Jest and Mocha a parameter is a callback that the test must call.
        parameter = "t" if assertion.startswith("t.") else ""
        test = f'{declare}("{name}", async ({parameter}) => {{ {_FAILING_CODE[assertion]}; }});'
        lines += ["// prettier-ignore", "// @ts-ignore", test]
        tests.append(PlantedTest(name, assertion, f"{path}::{suite}{name}"))
    if suite:
        # Mocha runs a file's loose tests first, and these should follow the tests that call the changed code.
        lines = ["// prettier-ignore", f'describe("{mark}", () => {{', *lines, "});"]
    # A check may lint before it tests.
    return PlantedFile(path, "\n".join([source, "/* eslint-disable */", *lines, ""]), tuple(tests))
