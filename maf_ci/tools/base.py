"""What a tool is: a typed function whose input is validated, confined and frozen before the policy sees it."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_type_hints

from pydantic import create_model

from maf_ci.config.files import validate
from maf_ci.config.tool_ids import BUILTIN_TOOLS
from maf_ci.core.chat import ToolResult, ToolSpec
from maf_ci.core.errors import ConfigError, GitError
from maf_ci.core.model import Strict
from maf_ci.tools.errors import BadInput, Refused
from maf_ci.tools.paths import confine
from maf_ci.tools.schema import for_a_model

if TYPE_CHECKING:
    from maf_ci.security.redaction import Redactor
    from maf_ci.workspace.worktree import Worktree

__all__ = ["BadInput", "Level", "Prepared", "Refused", "Skill", "Tool", "ToolContext", "tool"]

Level = Literal["read", "write", "dangerous", "execute"]
Effect = Literal["none", "named-paths", "any-path"]
"""Which of the run's files a call can change."""
MAX_OUTPUT_CHARS = 40_000


@dataclass(frozen=True)
class ToolContext:
    """What a tool may use of the run that calls it."""

    worktree: "Worktree"
    role: str
    readable: Callable[[str], bool]
    redactor: "Redactor"
    run_tests: Callable[[str, float | None], ToolResult]
    """Takes a filter, and a time-out in seconds."""
    expand: Callable[[str], str]
    generate: Callable[[str], ToolResult]
    run_command: Callable[[str, float | None], ToolResult] | None = None
    """Takes a shell command, and a time-out in seconds."""
    failed_calls: Callable[[], Sequence[str]] = tuple
    """The tools that have failed so far in the reply that is being answered."""

    @cached_property
    def root(self) -> Path:
        """The work tree, with its own symbolic links resolved."""
        return Path(os.path.realpath(self.worktree.root))

    def require_readable(self, path: str) -> None:
        """For a change that depends on the file's content, and so could reveal it."""
        if not self.readable(path):
            raise Refused(f"The policy withholds the content of {path}, so it cannot be edited.")

    def refuse_ignored(self, paths: Sequence[str]) -> None:
        # Paths in .maf and .git are left to the policy, whose refusal gives a better reason.
        candidates = [path for path in paths if not path.startswith(".maf/") and ".git" not in path.split("/")]
        ignored = self.worktree.ignored(candidates) if candidates else ()
        if ignored:
            raise Refused(
                f"{min(ignored)} is ignored by git, lies in a submodule or is kept out of the run's commits, "
                "so a change to it would go unreviewed."
            )


@dataclass(frozen=True)
class Prepared:
    """A validated call: the paths that the policy must judge, and the function that then carries it out."""

    paths: tuple[str, ...]
    run: Callable[[], ToolResult]


class Tool:
    """A function that a model can call.

    It returns its result. To work out its own paths first, it is annotated to return a `Prepared` instead.
    """

    def __init__(
        self, id: str, level: Level, paths: Sequence[str], function: Callable[..., Any], effect: Effect | None = None
    ) -> None:
        self.id, self.level, self.function = id, level, function
        self.effect: Effect = effect or ("none" if level == "read" else "any-path")
        self.path_fields = (paths,) if isinstance(paths, str) else tuple(paths)

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True)

    @cached_property
    def input_model(self) -> type[Strict]:
        fields: dict[str, Any] = {
            name: (self._hints[name], ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in inspect.signature(self.function).parameters.items()
            if self._hints[name] is not ToolContext
        }
        return create_model("Input", __base__=Strict, **fields)

    @cached_property
    def spec(self) -> ToolSpec:
        schema = for_a_model(self.input_model.model_json_schema(), keep_bounds=self.id not in BUILTIN_TOOLS)
        return ToolSpec(id=self.id, description=" ".join((self.function.__doc__ or "").split()), input_schema=schema)

    def prepare(self, context: ToolContext, input: Mapping[str, Any]) -> Prepared:
        """Raises BadInput for a model's slip, and Refused for a path that no policy could allow."""
        try:
            # Some models send null for each field that they mean to leave out.
            given = {key: value for key, value in input.items() if value is not None}
            arguments = dict(validate(self.input_model, given, self.id))
        except ConfigError as error:
            raise BadInput(str(error)) from error
        paths = [path for field in self.path_fields for path in _confine_field(context, arguments, field)]
        if self.level != "read":
            context.refuse_ignored(paths)
        arguments |= {name: context for name, hint in self._hints.items() if hint is ToolContext}
        if self._hints.get("return") is not Prepared:
            return Prepared(tuple(dict.fromkeys(paths)), lambda: _answer(context, lambda: self.function(**arguments)))
        try:
            own: Prepared = self.function(**arguments)
        except (GitError, OSError, UnicodeError) as error:
            raise BadInput(_explain(error)) from error
        return Prepared(tuple(dict.fromkeys([*paths, *own.paths])), lambda: _answer(context, own.run))


@dataclass(frozen=True)
class Skill:
    """A kit of tools that a role can name."""

    id: str
    tools: Sequence[Tool]


def tool(
    id: str, level: Level = "write", paths: Sequence[str] = (), effect: Effect | None = None
) -> Callable[[Callable[..., Any]], Tool]:
    """Makes a tool of a typed function. Its docstring and parameters are what the model is shown.

    `paths` names the parameters that hold a path or a list of them. The function gets those resolved and relative to
    `context.root`; to get that context, it declares a parameter of the type `ToolContext`. Unless `effect` promises
    less, a tool that does more than read is taken to be able to change any file.
    """
    return lambda function: Tool(id, level, paths, function, effect)


def _confine_field(context: ToolContext, arguments: dict[str, Any], field: str) -> list[str]:
    value = arguments[field]
    if value is None:
        return []
    single = isinstance(value, str | Path)
    places = [confine(context.root, str(raw)) for raw in ([value] if single else value)]
    resolved = [place.real for place in places]
    arguments[field] = type(value)(resolved[0] if single else resolved)
    return [path for place in places for path in place.declared]


def _answer(context: ToolContext, run: Callable[[], object]) -> ToolResult:
    try:
        value = run()
    except (BadInput, Refused, GitError, OSError, UnicodeError) as error:
        value = ToolResult(output=_explain(error), ok=False)
    result = value if isinstance(value, ToolResult) else ToolResult(output="Done." if value is None else str(value))
    # File names that are not UTF-8 arrive as surrogates, which no log or API takes.
    output = result.output.encode(errors="replace").decode()
    if len(output) > MAX_OUTPUT_CHARS:
        # Redacted first, since half a secret is no longer recognised.
        output = context.redactor.text(output)
    if len(output) > MAX_OUTPUT_CHARS:
        output = f"{output[:MAX_OUTPUT_CHARS]}\n[Cut at {MAX_OUTPUT_CHARS:,} characters. Ask for less.]"
    return ToolResult(output=output, ok=result.ok)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {os.path.basename(str(error.filename or ''))}".removesuffix(": ")
    return str(error)
