"""How often the deterministic gate blocks real commits.

Usage: python benchmarks/gate/history.py [--commits N] REPOSITORY...

The rate in docs/gate.md is for the last 100 commits of these projects, unless another number is given:

    pallets/flask               2ac89889
    miguelgrinberg/microblog    a975ef64  24
    go-chi/chi                  735ae2b8
    auth0/node-jsonwebtoken     bc28861f
    miniflux/v2                 106cdd09
    john-kurkowski/tldextract   f06eec7f
    pinojs/pino-pretty          0ebe244e
    expressjs/cors              5317ebe6
    scrapy/w3lib                ed01dc04
    python-humanize/humanize    c3a124cd
    pyparsing/pyparsing         efd56db4  76
"""

import argparse
from pathlib import Path

from maf_ci.config.gate import GateSettings
from maf_ci.security.gate import Scanners, scan_change
from maf_ci.security.program import UNSCANNED
from maf_ci.security.redaction import Redactor
from maf_ci.security.source import FileEdit, FileVersion
from maf_ci.workspace.repo import Repo

VERSIONS_AT_ONCE = 1000


def suspects(repo: Repo, commits: list[str]) -> list[str]:
    """The commits that leave a severe hit in a file that they change. No other commit can be blocked.

    Reading all the versions together spares starting each scanner for each commit.
    """
    versions: dict[tuple[str, str], list[str]] = {}
    for commit in commits:
        for change in repo.diffs.entries(f"{commit}^", commit):
            if change.new.is_file:
                versions.setdefault((change.path, change.new.id), []).append(commit)
    listed, found = list(versions), set()
    for start in range(0, len(listed), VERSIONS_AT_ONCE):
        some = listed[start : start + VERSIONS_AT_ONCE]
        contents = repo.objects.read_all([blob for _, blob in some])
        batch = [FileEdit(FileVersion(path, data)) for (path, _), data in zip(some, contents, strict=True)]
        for version, (_, hits, _) in zip(some, Scanners(GateSettings(), Redactor()).hits_in([batch]), strict=True):
            if any(hit.severity in ("high", "critical") or hit.category == UNSCANNED for hit in hits):
                found.update(versions[version])
    return [commit for commit in commits if commit in found]


def replay(repo: Repo, count: int) -> None:
    """Scans each commit of the main line against its first parent, so a merge counts as its whole pull request."""
    commits = repo.git.text("rev-list", "--first-parent", "--min-parents=1", f"--max-count={count}", "HEAD").split()
    settings = GateSettings()
    blocked = 0
    for commit in suspects(repo, commits):
        scan = scan_change(
            repo, f"{commit}^", commit, settings, read_trusted=lambda _: None, by_model=False, redactor=Redactor()
        )
        blocking = [finding for finding in scan.findings if finding.reaches(settings.threshold)]
        blocked += bool(blocking)
        for finding in blocking:
            print(f"  {commit[:8]} {finding.place}: {finding.rationale}")
    print(f"{repo.root} at {commits[0][:8]}: {blocked} of {len(commits)} commits blocked", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=100)
    arguments = parser.parse_args()
    for directory in arguments.repositories:
        replay(Repo(directory, direct=True), arguments.commits)
