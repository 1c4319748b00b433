"""Tells a check that cannot start, which is the user's to mend, from one that fails, which is the model's."""

import contextlib
import re
import socket
from collections.abc import Mapping
from urllib.parse import urlsplit

from maf_ci.config.hosts import HostRule, with_port
from maf_ci.core.errors import ConfigError
from maf_ci.core.signals import CheckResult

_SHELL = r"^(?:\S*/)?(?:ba|da|z)?sh: (?:(?:line )?\d+: )?"
_ABSENT = re.compile(
    rf"{_SHELL}(?:\S+: (?:(?:command )?not found|Permission denied|No such file or directory)|.*annot open .*)$"
    r"|^\S*(?:python|pypy)[\d.]*: (?:No module named \S+|can't open file .*)"
    r"|^make(?:\[\d+\])?: (?:\S+: (?:No such file or directory|Command not found)"
    r"|\*\*\* No rule to make target '[^']+'\.)"
    r"|^(?:/usr/bin/)?env: \S+: No such file or directory"
    r"|^npm (?:error|ERR!) (?:Missing script.*|could not determine executable.*|npx canceled due to missing.*)"
    r"|ERR_PNPM_(?:NO_SCRIPT|RECURSIVE_EXEC_FIRST_FAIL .*not found).*|^error Command \".*\" not found"
    r"|^error: (?:Failed to spawn: .*|no such (?:sub)?command: .*|'cargo-\w+' is not installed.*|rustup could not.*)"
    r"|^Command not found: \S+|^.{0,200}(?:pytest|__main__)\S{0,9}: error: unrecognized arguments: .*"
    r"|^mypy: error: Missing target module.*"
    r"|^ImportError: Couldn't import Django|^An unexpected error has occurred: CalledProcessError.*",
    re.M,
)
_PORTS = {"postgres": 5432, "postgresql": 5432, "postgis": 5432, "mysql": 3306, "mariadb": 3306, "redis": 6379}
_PORTS |= {"rediss": 6379, "valkey": 6379, "mongodb": 27017, "amqp": 5672, "amqps": 5671, "memcached": 11211}
_HOST_PORTS = {"PG": 5432, "POSTGRES_": 5432, "MYSQL_": 3306, "REDIS_": 6379, "DB_": 0, "DATABASE_": 0}
_NO_DATABASE = re.compile(
    r"(?:connection to server (?:at|on socket) .{1,200} failed: (?:Connection refused|No such file or directory)"
    r"|could not translate host name .{1,100} to address|Can't connect to (?:local )?MySQL server.{0,100}"
    r"|Error 111 connecting to \S+:6379|connect ECONNREFUSED \S+:(?:5432|3306|6379|27017)\b)"
)
_SERVICE = re.compile(r"[\w.-]+:\d+|[A-Za-z][\w-]*")
_SERVICE_URL = re.compile(rf"[\w+:]+://(?:[^/@]*@)?({_SERVICE.pattern})(?:[/?;]|$)")
_START_IT = "Start it (in a workflow, under `services:`), or correct `env` or `passEnv` in .maf/config.yaml."


def require_started(result: CheckResult) -> None:
    if result.status != "failed":
        return
    refused = _NO_DATABASE.search("\n".join([result.output, *(failure.detail for failure in result.failures)]))
    if refused and (not result.passed_tests or all(_NO_DATABASE.search(one.detail) for one in result.failures)):
        raise ConfigError(f"The check `{result.name}` cannot reach a service: {refused[0]}.", _START_IT)
    tested = result.passed_tests or any(failure.test_id for failure in result.failures)
    absent = None if tested else missing_program(result.output)
    if absent:
        raise cannot_start(f"The check `{result.name}` (`{result.command}`)", absent)


def missing_program(output: str) -> str | None:
    absent = _ABSENT.search(output)
    return absent[0] if absent else None


def cannot_start(what: str, said: str) -> ConfigError:
    return ConfigError(
        f"{what} cannot start: {said.strip().rstrip('.')}.",
        "Install what it needs, or set `setup` in .maf/config.yaml to a command that does, or correct the command. "
        "If it lies outside the checkout, name its folder in `sandbox.readable`.",
    )


def services(env: Mapping[str, str]) -> dict[str, tuple[str, int]]:
    """The databases and queues that the variables name."""
    found = {}
    for name, value in env.items():
        try:
            address = urlsplit(value)
            default = _PORTS.get(address.scheme.partition("+")[0])
            if default and address.hostname and address.scheme != "mongodb+srv" and "%" not in address.hostname:
                found[name] = (address.hostname, address.port or default)
        except ValueError:
            continue
    for prefix, default in _HOST_PORTS.items():
        host, port = env.get(f"{prefix}HOST", "/"), env.get(f"{prefix}PORT") or str(default)
        if host and not host.startswith("/") and port.isdecimal() and 0 < int(port) < 65536:
            found[f"{prefix}HOST"] = (host, int(port))
    return found


def service_rules(env: Mapping[str, str]) -> dict[str, HostRule]:
    """What checks may reach, by variable: the databases and queues, and any host with a port or without a dot.

    A workflow's service containers have such names. A web site's address, such as a home page, is no service.
    """
    entries = {name: with_port(*address) for name, address in services(env).items()}
    for name, value in env.items():
        url = _SERVICE_URL.match(value)
        if url:
            entries.setdefault(name, url[1])
        elif name.endswith(("_HOST", "_HOSTNAME")):
            port = env.get(f"{name.rpartition('_')[0]}_PORT")
            address = f"{value}:{port}" if port else value
            if _SERVICE.fullmatch(address):
                entries.setdefault(name, address)
    rules = {}
    for name, entry in entries.items():
        with contextlib.suppress(ValueError):
            rules[name] = HostRule.parse(entry)
    return rules


def require_services(env: Mapping[str, str]) -> None:
    for name, (host, port) in services(env).items():
        try:
            socket.create_connection((host, port), timeout=5).close()
        except (OSError, UnicodeError) as error:
            raise ConfigError(
                f"{name} names a service at {host}:{port} that is unreachable ({error}).", _START_IT
            ) from error
