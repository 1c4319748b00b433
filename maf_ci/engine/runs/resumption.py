"""What a run must remember in order to go on as the same run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from maf_ci.core.errors import ConfigError
from maf_ci.core.events import RunStarted, StationReported
from maf_ci.core.plan import Plan
from maf_ci.core.record import RunRecord
from maf_ci.engine.interface.plugins import name_of
from maf_ci.engine.interface.request import RunRequest
from maf_ci.engine.interface.seams import Extensions

_TEXTS = ("adapter", "model", "base_url", "harness", "role", "background", "conversation", "base_name", "no_merge")
_FILES = ("script", "policy", "roles")
_SWITCHES = ("apply", "review", "review_base", "allow_ungoverned", "dry_run", "no_checks")


def options_of(request: RunRequest) -> dict[str, str | bool]:
    options: dict[str, str | bool] = {name: True for name in _SWITCHES if getattr(request, name)}
    options |= {name: value for name in _TEXTS if (value := getattr(request, name))}
    options |= {name: str(path.resolve()) for name in _FILES if (path := getattr(request, name))}
    if request.command == "prove" and request.trusted_ref:
        options["trusted_ref"] = request.trusted_ref
    return options | ({"plan": request.plan.model_dump_json()} if request.plan else {})


def resumed_request(request: RunRequest, record: RunRecord) -> RunRequest:
    """The task comes from the log. A flag that is given again wins, so a failed backend can be replaced."""
    started = record.started
    stored: dict[str, Any] = {name: started.options[name] for name in (*_TEXTS, *_SWITCHES) if name in started.options}
    stored |= {name: Path(str(started.options[name])) for name in _FILES if name in started.options}
    if request.adapter and request.adapter != stored.get("adapter"):
        stored = {name: value for name, value in stored.items() if name not in ("model", "base_url", "script")}
    if started.head:
        stored |= {"start": started.head, "trusted_ref": started.options.get("trusted_ref")}
    plan = started.options.get("plan")
    return replace(
        request,
        **{name: value for name, value in stored.items() if not getattr(request, name)},
        command=started.command,
        instruction=started.instruction,
        ci_failures=started.ci_failures,
        plan=Plan.model_validate_json(str(plan)) if plan else None,
    )


def check_same_rules(then: RunStarted, now: RunStarted) -> None:
    for what, old, new in (
        ("policy", then.policy_digest, now.policy_digest),
        ("harness", then.harness_sha, now.harness_sha),
        ("configuration", then.config_digest, now.config_digest),
        ("sandbox", True, then.isolation.vouches_for(now.isolation)),
    ):
        if old != new:
            raise ConfigError(
                f"The {what} has changed since run {then.run_id} began, and one attestation cannot vouch for both.",
                "Put it back, or start a new run.",
            )


def extensions_report(extensions: Extensions) -> StationReported | None:
    """Records the extensions that can sway a run, so that it is resumed only with the same ones."""
    names = _deciding_extensions(extensions)
    if not names:
        return None
    return StationReported(station="extensions", summary=f"In force: {', '.join(names)}.", data={"names": names})


def check_same_extensions(record: RunRecord, extensions: Extensions) -> None:
    reports = [one for one in record.all(StationReported) if one.step.startswith("extensions/")]
    then = reports[0].data["names"] if reports else []
    now = _deciding_extensions(extensions)
    # A run that was killed before it made its plan may not have recorded them yet.
    if then != now and (then or record.plan):
        raise ConfigError(
            f"Run {record.run_id} began with the extensions {then}, and would go on with {now}.",
            "Resume it with the same ones, or start a new run.",
        )


def _deciding_extensions(extensions: Extensions) -> list[str]:
    return [*map(name_of, (*extensions.resolvers, *extensions.interceptors)), *extensions.evaluators]
