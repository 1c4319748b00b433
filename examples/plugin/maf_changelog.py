"""Keeps a changelog without a model, and sends back changes that leave a debugging aid behind."""

import re

from maf_ci import Agent, Task, ToolContext, Verdict, tool

_DEBUGGING = re.compile(r"^\+\s*(print\(|breakpoint\(|console\.log\().*", re.MULTILINE)


@tool("changelog.add", level="write", paths=["path"])
def add_entry(context: ToolContext, path: str, entry: str) -> str:
    """Adds one line to the end of a changelog."""
    with (context.root / path).open("a", encoding="utf-8") as file:
        file.write(f"- {' '.join(entry.split())}\n")
    return f"Added to {path}."


class Scribe:
    """Takes the nodes of the role `scribe`, and writes down what their dependencies reported."""

    def resolve(self, task: Task) -> Agent | None:
        return self if task.node.agent_role == "scribe" else None

    def run(self, task: Task) -> str:
        results = [task.call("changelog.add", path="CHANGELOG.md", entry=text) for text in task.inputs.values()]
        return " ".join(result.output for result in results)


class NoDebugPrints:
    def after(self, task: Task, output: str) -> Verdict:
        if found := _DEBUGGING.search(task.diff):
            return Verdict("recover", f"Remove this debugging aid: {found[0][1:].strip()}")
        return Verdict()
