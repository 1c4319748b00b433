"""`command: goldens`: runs the corpus, compares it with what passed before, and keeps an issue while it regresses."""

from functools import partial

from maf_ci.attest.dsse import Unverified
from maf_ci.attest.keys import Key, Signer, is_dev_secret
from maf_ci.attest.trust import keys_at
from maf_ci.core.errors import ConfigError, MafError
from maf_ci.core.store import Store
from maf_ci.github.client import artifacts
from maf_ci.github.client.api import Api
from maf_ci.github.client.checkout import open_origin
from maf_ci.github.client.runner import Runner
from maf_ci.github.commands.steps.agent_clis import install_agent_clis
from maf_ci.github.commands.steps.evaluation import max_cost, open_corpus, refuse_a_pull_requests_event
from maf_ci.github.commands.steps.run_request import job_signer, run_request
from maf_ci.github.event.pulls import read_pull
from maf_ci.github.event.request import ActionRequest
from maf_ci.github.event.trusted import load_trusted
from maf_ci.github.publish import regressions
from maf_ci.github.publish.status_comment import StatusComment
from maf_ci.goldens.bench import Bench
from maf_ci.goldens.corpus import Shard
from maf_ci.goldens.results import Results, merge, verified
from maf_ci.goldens.seesaw import require_complete
from maf_ci.goldens.spending import Spending
from maf_ci.goldens.trend import Trend, trusted_trend

ARTIFACT = "maf-goldens"
RESULT = "result.json"
TREND = "trend.json"
_MERGE = "merge/"


def answer(asked: ActionRequest, runner: Runner, api: Api, status: StatusComment, store: Store) -> int:
    refuse_a_pull_requests_event(asked)
    workflow_run = _workflow_run(runner)
    # `2/4` runs one of four shards, and `merge/4` joins the four.
    shard_input = runner.input("shard").lower()
    shard = Shard.parse(shard_input.replace(_MERGE, "1/")) if shard_input else None
    signer = job_signer(runner)
    if shard and not _own_keys(signer):
        raise ConfigError("Shards are joined by their signatures.", "Set the `signing-key` input.")
    origin = open_origin(runner)
    trusted = load_trusted(runner, api, origin, asked.pull)
    pull = read_pull(api, asked) if asked.pull else None

    with open_corpus(runner, origin.repo, trusted.branch.tip) as cases:
        if cases is None:
            return 0
        spending = Spending(max_cost(runner))
        request = run_request(asked, runner, pull, store, signer, trusted_ref=None)
        install_agent_clis(request, trusted.project, store)
        bench = Bench(trusted.project, request, spending)
        if shard and shard_input.startswith(_MERGE):
            results = _merge_shards(runner, api, shard.count, _own_keys(signer))
        else:
            runner.log(cases.estimate(bench, shard))
            results = cases.run(bench, shard, origin=workflow_run)
        files = {RESULT: results.signed(signer)}
        if results.shard:
            runner.summarise(regressions.shard_summary(results))
            artifacts.publish(runner, _shard_artifact(runner, results.shard[0]), files)
            require_complete(results)
            runner.output("outcome", "done")
            return 0
        try:
            require_complete(results)
            if (results.harness_sha, results.corpus_sha) != (bench.project.harness.sha, cases.corpus.sha):
                raise MafError("The harness or the corpus changed while the shards ran.", "Run the workflow again.")
            earlier = _last_trend(runner, api, signer, list(keys_at(origin.repo, trusted.branch.tip)))
            start = earlier or Trend(repository=runner.repository)
            trend, comparison = start.advanced(results, partial(cases.passes_once, bench))
        except MafError:
            # Under another name, so that outages never push the last trend out of reach.
            with runner.warn_on_failure("The result was not uploaded"):
                artifacts.publish(runner, f"{ARTIFACT}-incomplete", files)
            raise

    regressed = bool(comparison.lost)
    summary = regressions.summary(results, trend, comparison, compared=bool(earlier))
    runner.summarise(summary)
    runner.log(results.summary())
    with runner.warn_on_failure("The result was not uploaded, so the next run will not know of it"):
        artifacts.publish(runner, ARTIFACT, {**files, TREND: trend.signed(signer)})
    if earlier:
        with runner.warn_on_failure("maf could not update its issue"):
            regressions.keep_issue(api, f"{summary}\n\n{runner.log_link}", regressed=regressed)
    runner.output("outcome", "failed" if regressed else "passed")
    return 1 if regressed else 0


def _workflow_run(runner: Runner) -> str:
    """Results are signed with this name, so that only one run's shards are joined."""
    return f"{runner.repository}#{runner.variable('GITHUB_RUN_ID')}"


def _own_keys(signer: Signer) -> list[Key]:
    """The job's key, if another job could trust it."""
    return [] if signer.source == "throwaway" or is_dev_secret(signer.key) else [signer.key]


def _last_trend(runner: Runner, api: Api, signer: Signer, repository_keys: list[Key]) -> Trend | None:
    if not _own_keys(signer):
        runner.warn("Without a `signing-key` of your own, no later run can trust this result or compare with it.")
    keys = [key for key in (*repository_keys, *_own_keys(signer)) if not is_dev_secret(key)]
    stored = (files.get(TREND, b"") for files in artifacts.downloads(api, ARTIFACT))
    trends = filter(None, (trusted_trend(envelope, keys, runner.repository) for envelope in stored))
    # The signed time decides, not the upload's: anyone who can run a workflow can upload an old trend again.
    return max(trends, key=lambda trend: (trend.points[-1].ran_at, len(trend.points)), default=None)


def _shard_artifact(runner: Runner, index: int) -> str:
    return f"{ARTIFACT}-{runner.variable('GITHUB_RUN_ID')}-shard-{index}"


def _merge_shards(runner: Runner, api: Api, count: int, keys: list[Key]) -> Results:
    found = {index: _download_shard(runner, api, (index, count), keys) for index in range(1, count + 1)}
    missing = [f"{index}/{count}" for index, results in found.items() if not results]
    if missing:
        raise MafError(f"A shard is missing: {', '.join(missing)}.", "See why its job failed, and run that again.")
    return merge(list(filter(None, found.values())))


def _download_shard(runner: Runner, api: Api, shard: tuple[int, int], keys: list[Key]) -> Results | None:
    for files in artifacts.downloads(api, _shard_artifact(runner, shard[0])):
        try:
            results = verified(files.get(RESULT, b""), keys, RESULT)
        except (Unverified, ConfigError):
            continue
        if (results.shard, results.origin) == (shard, _workflow_run(runner)):
            return results
    return None
