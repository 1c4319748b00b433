"""The processors that maf ships, and the pipeline that a harness asks for."""

from collections.abc import Mapping
from dataclasses import replace

from maf_ci.config.harness import Harness
from maf_ci.core.errors import ConfigError
from maf_ci.engine.agent.prompts import prompt
from maf_ci.engine.interface.processors import Pipeline, Processor, Step
from maf_ci.security.redaction import Redactor


class PromptAssembly(Processor):
    """Adds what holds for every role to the role's own prompt."""

    name = "prompt-assembly"
    order = "PRE"

    def task_start(self, step: Step) -> Step:
        return replace(step, system_prompt=f"{step.system_prompt.strip()}\n\n{prompt('ground-rules')}")


class PolicyAudit(Processor):
    """Tells the model which rule refused its call, and what to do in its place."""

    name = "policy-audit"

    def after_tool(self, step: Step) -> Step | None:
        if not (step.decision and step.result and step.decision.verdict == "Deny"):
            return None
        rule = f"(rule {step.decision.rule_id})" if step.decision.rule_id else ""
        output = " ".join(filter(None, (step.result.output, rule, step.decision.alternative)))
        return replace(step, result=step.result.model_copy(update={"output": output}))


class SecretRedact(Processor):
    """Keeps secrets from later processors. The log redacts again whatever they return."""

    name = "secret-redact"
    order = "PRE"

    def __init__(self, redactor: Redactor) -> None:
        super().__init__()
        self._redactor = redactor

    def after_tool(self, step: Step) -> Step | None:
        if not step.result:
            return None
        output = self._redactor.text(step.result.output)
        if output == step.result.output:
            return None
        return replace(step, result=step.result.model_copy(update={"output": output}))


OPTIONAL: Mapping[str, type[Processor]] = {kind.name: kind for kind in (PromptAssembly, PolicyAudit)}
ALWAYS_ON = (SecretRedact.name, "transcript", "security-gate")
"""A harness may list these, and cannot leave them out. The last two are the log and the gate themselves."""


def pipeline_for(harness: Harness, registered: Mapping[str, type[Processor]], redactor: Redactor) -> Pipeline:
    known = {**registered, **OPTIONAL}
    listed = [(bundle.name, bundle.config) for bundle in harness.processor_bundles] or [(n, {}) for n in OPTIONAL]
    processors: list[Processor] = [SecretRedact(redactor)]
    for name, config in listed:
        if name in ALWAYS_ON:
            continue
        if name not in known:
            raise ConfigError(
                f"Harness {harness.id} lists the unknown processor {name!r}.",
                f"Install the package that has it, or use: {', '.join(sorted([*known, *ALWAYS_ON]))}.",
            )
        processors.append(known[name](config))
    return Pipeline(processors)
