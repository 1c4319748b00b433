"""Tells from a short run of a check whether something that it needs is not installed."""

import re

from maf_ci.checks import blocked, startup
from maf_ci.core.errors import ConfigError
from maf_ci.core.signals import CheckResult

TRIAL_SECONDS = 30
_NOT_INSTALLED = (
    r"No module named '?\w+'?(?![\w.'])|Cannot find (?:module|package) '[\w@][^']*'|PackageNotFoundError"
    r"|DistributionNotFound|fixture '\w+' not found|async def functions are not natively supported"
    r"|Unknown config option|Missing required plugins|Error importing plugin|Failed to load (?:config|plugin|parser)"
    r"|Cannot find implementation or library stub|Library stubs not installed|Unable to import '|could not be resolved"
    r"|Failed to (?:resolve import|load url) \"?[\w@]|Cannot find type definition file|ESLint couldn't find"
    r"|\bsh: (?:line )?\d+: \S+: (?:command )?not found"
    r"|Couldn't find the node_modules state file|failed to load module `"
)
# These may be the very bug that the run is for, or something that installing the project would build.
_PERHAPS_NOT_BUILT = r"ImportError|ModuleNotFoundError|Cannot find module|FileNotFoundError|ENOENT|not found"


def what_it_lacks(result: CheckResult, *, in_doubt: bool) -> str:
    """Empty if the check runs, whether it passes or not. With `in_doubt`, weaker signs count too."""
    if result.passed:
        return ""
    try:
        startup.require_started(result)
        blocked.require_check_not_blocked(result)
    except ConfigError as error:
        return error.cause
    said = "\n".join([result.output, *(f"{one.message}\n{one.detail}" for one in result.failures)])
    sign = re.search(f"{_NOT_INSTALLED}|{_PERHAPS_NOT_BUILT}" if in_doubt else _NOT_INSTALLED, said)
    if sign:
        return sign[0]
    if result.passed_tests or any(one.test_id or one.rule for one in result.failures) or "AssertionError" in said:
        return ""
    if not in_doubt and (result.status == "timed-out" or "Traceback (most recent call last)" in said):
        return ""
    return "It failed, and named no test or rule"
