"""The commit that a proved change earns."""

import textwrap

from maf_ci.core.errors import MafError
from maf_ci.core.text import inert_line, inert_prose, listed, shorten
from maf_ci.engine.judge.verdict import Ending
from maf_ci.engine.judge.wording import in_words
from maf_ci.engine.runs.spec import RunSpec
from maf_ci.engine.runtime.changes import Changes
from maf_ci.security.redaction import Redactor
from maf_ci.workspace.repo import BOT_EMAIL, BOT_NAME, RUN_TRAILER

_SUMMARY_CHARACTERS = 64
_BODY_CHARACTERS = 2000


def commit_change(spec: RunSpec, changes: Changes, ending: Ending, explanation: str, redactor: Redactor) -> str:
    tree, merge = changes.tree, changes.merge
    summary = _summary(spec, ending, redactor)
    if merge:
        summary = shorten(inert_line(redactor.text(f"merge {merge.base.name}")), _SUMMARY_CHARACTERS)
    subject = spec.settings.commit.message.replace("{summary}", summary)
    # What a merge leaves out must be on record where a later reader looks for it.
    about_merge = in_words([one for one in ending.reasons if one.kind in ("merged", "side-dropped")])
    about_merge = inert_prose(shorten(redactor.text(about_merge), _BODY_CHARACTERS))
    body = inert_prose(redactor.text(explanation)[:_BODY_CHARACTERS]).strip()
    trailers = [f"{RUN_TRAILER}: {spec.run_id}"]
    if spec.settings.commit.sign_off:
        trailers.append(f"Signed-off-by: {BOT_NAME} <{BOT_EMAIL}>")
    message = "\n\n".join(filter(None, (subject, about_merge, body, "\n".join(trailers)))) + "\n"
    make_commit = spec.request.make_commit or spec.repo.commit
    if merge:
        commit = make_commit(tree, spec.start.commit, message, merge.base.tip)
    else:
        commit = make_commit(tree, spec.start.commit, message)
    if spec.repo.resolve(commit, "tree") != tree:
        raise MafError(f"Commit {commit} does not hold the tree that was checked.", "Nothing was delivered.")
    return commit


def _summary(spec: RunSpec, ending: Ending, redactor: Redactor) -> str:
    """The opening of the task or, with no task, what was fixed."""
    request = spec.request
    task = request.instruction or (request.plan.nodes[0].description if request.plan else "")
    opening = inert_line(redactor.text(task).strip().partition("\n\n")[0])
    summary = textwrap.shorten(opening, _SUMMARY_CHARACTERS, placeholder="…").lstrip("…")
    if summary:
        return summary
    checks = list(dict.fromkeys(one.check for one in ending.fixed))
    return f"make {listed(checks, 3)} pass" if checks else "clear the security findings"
