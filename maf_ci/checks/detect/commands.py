"""Recognises a command as a kind of check, and knows its fixer."""

import re

_WRAPPER = re.compile(
    r"(?:\w+=\S* +|(?:uv|poetry|pdm|pipenv|hatch) run +"
    r"(?:(?:--(?:group|extra|with|python|only-group)|-p) +\S+ +|-\S+ +)*"
    r"|(?:uvx|uv tool run|pipx run) +(?:--\S+=\S+ +|--\S+ +\S+ +)*"
    r"|npx +(?:-\S+ +)*|(?:pnpm|yarn) exec +|xvfb-run +(?:-a +)?|cross-env +"
    r"|python[\d.]* +(?:-[WX] *\S+ +|-[bBu]+ +)*(?:-I?m +)?|coverage run +(?:-[^m]\S* +)*(?:-m +)?"
    r"|(?:c8|nyc) +(?:-\S+ +)*)*"
)
_PYTHON_LAUNCHER = re.compile(
    r"^((?:\w+=\S* +)*)(?:(?:uv|poetry|pdm|pipenv|pipx|uv tool) run|uvx) +"
    r"(?:(?:--(?:group|extra|with|python|only-group|from|spec)|-p) +\S+ +"
    r"|--(?!package|project|directory)\S* +|-q +)*(?=\w)"
)
_PINNED_TOOL = re.compile(r"^(ruff|black|isort|flake8|pylint|mypy|pyright)(?:@|==)\S+")
_KINDS = (
    ("migrations", r"(?:\S*manage\.py|django(?:-admin)?) makemigrations\b.*--check"),
    (
        "tests",
        r"py\.?test\b|unittest\b|(?:\S*manage\.py|django(?:-admin)?) test\b|\S*runtests\.py|jest\b|vitest\b|mocha\b",
    ),
    ("tests", r"node --test|ava\b|uvu\b|tape?\b(?!-)|cargo (?:test|nextest run)\b|go test\b"),
    ("format", r"(?:ruff format|black|prettier|cargo (?:\+\S+ )?fmt)\b.*(?:--check|--diff|--list-different| -[cl]\b)"),
    ("imports", r"isort\b.*(?:--check|-c\b)"),
    ("lint", r"ruff(?: check\b| \.|$)|flake8\b|pylint\b|eslint\b|biome (?:check|ci|lint)|cargo clippy\b|go vet\b"),
    ("types", r"mypy\b|pyright\b|ty check|(?:vue-)?tsc\b"),
    ("pre-commit", r"pre-commit run\b"),
)
_TASKS = (
    ("tests", r"(?:unit-?)?tests?(?:[:-](?:ci|unit|run|cov|coverage))?|coverage|check"),
    ("lint", r"lint(?:[:-](?:ci|check|js))?|eslint|style"),
    ("format", r"(?:format|fmt|prettier)[:-]check|check[:-](?:format|fmt)"),
    ("types", r"type-?check|types|typing|mypy|tsc|check[:-]types|test[:-]types"),
)
_FIXERS = (
    (r".* makemigrations\b", r" --(?:check|dry-run|no-?input)\b", ""),
    (r"\bruff format\b", r" --(?:check|diff)\b", ""),
    (r"\bruff check\b", r"\bruff check\b((?: (?!--(?:diff|no-fix))\S+)*).*", r"ruff check --fix\1"),
    (r"\b(?:black|isort)\b", r" (?:--check-only|--check|--diff|-c)\b", ""),
    (r"\bprettier\b", r" (?:--check|--list-different|-c|-l)\b", " --write"),
    (r"\beslint\b", r"\beslint\b", "eslint --fix"),
    (r"\bbiome\b", r"\bbiome (?:check|ci)\b", "biome check --write"),
    (r"\bcargo (?:\+\S+ )?fmt\b", r"(?: --)? --check\b", ""),
)


def kind_of(command: str) -> str | None:
    """For a command that runs a known tool."""
    bare = unwrapped(command)
    return next((kind for kind, pattern in _KINDS if re.match(pattern, bare)), None)


def kind_of_task(name: str) -> str | None:
    """For the name of an npm script, a make target or a tox environment."""
    return next((kind for kind, pattern in _TASKS if re.fullmatch(pattern, name)), None)


def unwrapped(command: str) -> str:
    return _WRAPPER.sub("", command.strip(), count=1)


def tool_of(command: str) -> str:
    """The program that does a command's work."""
    return unwrapped(command).partition(" ")[0]


def without_launcher(command: str) -> str:
    """The run's environment is already active and holds the pinned tools, so a launcher would only install again."""
    return _PINNED_TOOL.sub(r"\1", _PYTHON_LAUNCHER.sub(r"\1", command))


def fixer_of(command: str) -> str | None:
    if kind_of(command) == "pre-commit":
        return command
    for tool, flags, replacement in _FIXERS:
        if re.match(tool, unwrapped(command)) and not re.search(r"[;&|]", command):
            fixer = re.sub(flags, replacement, command)
            return fixer if fixer != command else None
    return None
