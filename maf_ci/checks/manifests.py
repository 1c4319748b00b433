"""The files that say what a project depends on."""

import re

LOCK_FILE = re.compile(r"(?:^|/)(?:[^/]+\.lock|[^/]+-lock\.(?:json|yaml)|npm-shrinkwrap\.json|go\.sum)$")
MANIFEST = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|[^/]*(?:requirements|constraints)[^/]*\.(?:txt|in)|requirements/.*"
    r"|Pipfile|package\.json|pnpm-workspace\.yaml|Cargo\.toml|go\.mod|Gemfile|composer\.json|pom\.xml"
    rf"|build\.gradle(?:\.kts)?)$|{LOCK_FILE.pattern}"
)
