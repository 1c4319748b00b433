"""The rounds of an evolution, and their bounds."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from maf_ci.config.harness import Harness
from maf_ci.config.harness_diff import differences
from maf_ci.core.errors import ConfigError, MafError
from maf_ci.core.text import counted, shorten
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.runner import CorpusRunner
from maf_ci.goldens.seesaw import DEFAULT_RERUNS
from maf_ci.goldens.spending import CapReached, Spending
from maf_ci.meta.evolve import edits
from maf_ci.meta.evolve.edits import AddProcessor, EditPrompt, Proposal
from maf_ci.meta.evolve.evidence import Evolution, Outcome, Round
from maf_ci.meta.evolve.judging import Contest, EditRejected, held_out_of, scores_of
from maf_ci.meta.evolve.proposer import Proposer, read_proposal
from maf_ci.meta.evolve.screening import screen

DEFAULT_MAX_COST_USD = 20.0


def spending_for(max_cost: float | None) -> Spending:
    """The default cap binds only where the price is known."""
    return Spending(max_cost or DEFAULT_MAX_COST_USD, strict=bool(max_cost))


@dataclass(frozen=True)
class Bounds:
    """The limits on one evolution."""

    rounds: int = 10
    patience: int = 3
    reruns: int = DEFAULT_RERUNS
    approve_sensitive: bool = False


class Evolver:
    """Runs rounds of proposing and judging edits, and keeps the harness that results."""

    def __init__(
        self, bench: Bench, runner: CorpusRunner, bounds: Bounds, on_round: Callable[[Round, Harness], None]
    ) -> None:
        """`on_round` gets each round as it ends, with the harness that it shipped or left standing."""
        self.harness = bench.project.harness
        """The last that shipped, or the one that awaits approval."""
        self._bench, self._runner, self._bounds, self._on_round = bench, runner, bounds, on_round
        self._proposer = Proposer()
        self._rounds: list[Round] = []
        self._tried: list[Harness] = []

    def run(self) -> Evolution:
        """Raises only before the first round. A later fault ends the evolution, and keeps what has shipped."""
        corpus, splits, choice = self._runner.corpus, self._runner.corpus.splits(), self._bench.choice()
        everything = [case.id for case in corpus.cases]
        pool = set(splits.pool) - {*splits.train, *splits.held_out} if splits else set()
        self._scores = before = scores_of(self._runner, self._bench, [id for id in everything if id not in pool])
        self._held_out = sorted(splits.held_out) if splits and splits.held_out else held_out_of(before)
        self._train = sorted(before.keys() - set(self._held_out))
        failed = False
        try:
            while not (stopped := self._reason_to_stop()):
                self._rounds.append(self._round())
                self._on_round(self._rounds[-1], self.harness)
        except MafError as error:
            stopped, failed = str(error), not isinstance(error, CapReached)
        verdicts = {one.verdict for one in self._rounds}
        outcome: Outcome
        if failed:
            outcome = "error"
        elif "needs-approval" in verdicts:
            outcome = "needs-approval"
        elif "shipped" in verdicts:
            outcome = "shipped"
        else:
            outcome = "no-change"
        return Evolution(
            outcome=outcome,
            stopped=stopped,
            start_sha=self._bench.project.harness.sha,
            harness_sha=self.harness.sha,
            corpus_sha=corpus.sha,
            adapter=choice.adapter,
            model=choice.model,
            train=tuple(self._train),
            held_out=tuple(self._held_out),
            solved_before=tuple(id for id in sorted(before) if before[id].passed),
            solved_after=tuple(id for id in sorted(before) if self._scores[id].passed),
            cost_usd=self._bench.spending.spent,
            rounds=tuple(self._rounds),
        )

    def _reason_to_stop(self) -> str:
        verdicts, bounds = [one.verdict for one in self._rounds], self._bounds
        if "needs-approval" in verdicts:
            return "An edit awaits approval."
        if all(self._scores[id].passed for id in self._train):
            return "Every training golden passes."
        if verdicts[-bounds.patience :].count("rejected") == bounds.patience:
            return f"Nothing shipped in {counted(bounds.patience, 'round')}."
        return f"It ran its {counted(bounds.rounds, 'round')}." if len(verdicts) >= bounds.rounds else ""

    def _round(self) -> Round:
        number, bench = len(self._rounds) + 1, self._bench.under(self.harness)
        self._proposal: Proposal | None = None
        contest = None
        try:
            proposal, candidate = self._candidate(bench)
            contest = Contest(self._runner, bench, bench.under(candidate), self._scores, self._bounds.reruns)
            contest.hold(self._train, self._held_out, edits.role_of(proposal.edit))
        except EditRejected as rejection:
            return Round(
                number=number,
                verdict="rejected",
                stage=rejection.stage,
                reason=shorten(str(rejection), 1000),
                proposal=self._proposal,
                flips=tuple(contest.flips) if contest else (),
            )
        sensitive = edits.sensitivities(self.harness, candidate, proposal.edit)
        if contest.judge_only(self._train):
            sensitive.append("Only a model's judgement shows the gain.")
        self.harness, self._scores = candidate, contest.after
        gained = ", ".join(id for id in contest.comparison.gained if id in self._train)
        return Round(
            number=number,
            verdict="needs-approval" if sensitive and not self._bounds.approve_sensitive else "shipped",
            stage="approval" if sensitive else "held-out",
            reason=" ".join([f"It gains {gained}, and loses nothing.", *sensitive]),
            proposal=proposal,
            harness_sha=candidate.sha,
            flips=tuple(contest.flips),
            sensitive=tuple(sensitive),
        )

    def _candidate(self, bench: Bench) -> tuple[Proposal, Harness]:
        """Gets a proposal, and applies the checks that cost nothing.

        A malformed proposal may be revised once, but one that fails screening may not.
        """
        failures = [self._scores[id] for id in self._train if not self._scores[id].passed]
        reply = self._proposer.propose(bench, failures, list(map(_told, self._rounds)))
        try:
            return self._built(reply)
        except ConfigError as fault:
            reply = self._proposer.revise(bench, str(fault))
        try:
            return self._built(reply)
        except ConfigError as fault:
            raise EditRejected("structure", str(fault)) from fault

    def _built(self, reply: str) -> tuple[Proposal, Harness]:
        proposal = self._proposal = read_proposal(reply)
        edit, corpus = proposal.edit, self._runner.corpus
        candidate = edits.apply(self.harness, edit)
        texts = ("", json.dumps(edit.bundle.config, ensure_ascii=False)) if isinstance(edit, AddProcessor) else None
        if isinstance(edit, EditPrompt):
            texts = (self.harness.role(edit.role).system_prompt, edit.new_prompt)
        if texts:
            fault = screen(*texts, corpus.shas, self._bench.redactor)
            if fault:
                raise EditRejected("screening", fault)
        training = [self._scores[id] for id in self._train]
        roles = {case.role or ("" if case.prompt else "coder") for case in training}
        edits.require_effect(edit, roles, bool(self._bench.request.model))
        # Trying one edit until it wins would turn noise into a gain.
        if any(not differences(earlier, candidate) for earlier in self._tried):
            raise EditRejected("structure", "That edit was tried already.")
        self._tried.append(candidate)
        return proposal, candidate


def _told(earlier: Round) -> str:
    """A screened text is not shown to the proposer again."""
    if earlier.stage == "screening":
        return f"Round {earlier.number}, {earlier.title}: refused, as its text was unsafe."
    edit = shorten(earlier.proposal.edit.model_dump_json(exclude_defaults=True), 1500) if earlier.proposal else ""
    return f"{earlier.line} {edit}"
