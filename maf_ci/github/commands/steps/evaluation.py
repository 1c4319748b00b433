"""What `command: goldens` and `command: evolve` share. The harness and the corpus are the default branch's."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from maf_ci.core.errors import ConfigError
from maf_ci.core.ids import new_run_id
from maf_ci.github.client.runner import Runner
from maf_ci.github.event.access import Refusal
from maf_ci.github.event.request import ActionRequest
from maf_ci.goldens.golden_tests import has_goldens, load_goldens
from maf_ci.goldens.runner import DEFAULT_ATTEMPTS, CorpusRunner
from maf_ci.report.progress import waiting_line
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import Worktree


def refuse_a_pull_requests_event(asked: ActionRequest) -> None:
    if asked.seen_head:
        raise Refusal(
            f"`{asked.verb}` measures the default branch, and spends money, so no pull request may start it.",
            "Use `schedule` or `workflow_dispatch`. On a pull request, run pytest with --maf-replay.",
        )


@contextmanager
def open_corpus(runner: Runner, repo: Repo, commit: str) -> Iterator[CorpusRunner | None]:
    """None, with a warning and the outcome `skipped`, for a repository that has no goldens yet."""
    named = runner.input("corpus")
    attempts = count_input(runner, "attempts", DEFAULT_ATTEMPTS)
    with Worktree.create(repo, commit, new_run_id()) as tree:
        if named or has_goldens(tree.root):
            yield CorpusRunner(
                load_goldens(tree.root, named),
                attempts,
                on_result=lambda result: runner.log(result.line),
                on_waiting=lambda waiting: runner.log(waiting_line(waiting)),
            )
        else:
            runner.warn("There are no goldens yet. Run `maf goldens mine`, and commit .maf/goldens, or write tests.")
            runner.output("outcome", "skipped")
            yield None


def count_input(runner: Runner, name: str, default: int) -> int:
    text = runner.input(name)
    if text and not (text.isdecimal() and int(text) > 0):
        raise ConfigError(f"The `{name}` input is {text!r}.", "Give a whole number above 0.")
    return int(text or default)


def max_cost(runner: Runner) -> float | None:
    text = runner.input("max-cost")
    if not text:
        return None
    try:
        dollars = float(text.removeprefix("$"))
    except ValueError:
        dollars = 0
    if not 0 < dollars < math.inf:
        raise ConfigError(f"The `max-cost` input is {text!r}.", "Give US dollars, above 0.")
    return dollars
