"""Extensions that installed packages register through entry points."""

from dataclasses import replace
from importlib.metadata import entry_points
from typing import Any

from maf_ci.core.errors import ConfigError
from maf_ci.engine.processors import check_processor
from maf_ci.engine.seams import Extensions, Interceptor, Resolver
from maf_ci.memory.model import MemoryStore, VectorStore


def with_plugins(given: Extensions) -> Extensions:
    """The caller's extensions, then the installed ones by name, all checked."""
    installed = entry_points()

    def gather(kind: str) -> list[tuple[str, Any]]:
        found = [(repr(one), one) for one in getattr(given, kind)]
        for point in sorted(installed.select(group=f"maf_ci.{kind}"), key=lambda point: point.name):
            try:
                found.append((point.value, point.load()))
            except Exception as error:
                raise ConfigError(
                    f"The plug-in {point.value} does not load: {error!r}.", "Repair or uninstall its package."
                ) from error
        return found

    return replace(
        given,
        resolvers=[_instance(one, source, Resolver, "resolve") for source, one in gather("resolvers")],
        interceptors=[
            _instance(one, source, Interceptor, "before and after") for source, one in gather("interceptors")
        ],
        processors=[check_processor(one, source) for source, one in gather("processors")],
        memory_stores=[
            _instance(one, source, MemoryStore, "remember and search") for source, one in gather("memory_stores")
        ],
        vector_stores=[
            _instance(one, source, VectorStore, "stored, add, remove and nearest")
            for source, one in gather("vector_stores")
        ],
    )


def _instance(candidate: Any, source: str, protocol: type, methods: str) -> Any:
    made = candidate() if isinstance(candidate, type) else candidate
    if not isinstance(made, protocol):
        raise ConfigError(f"{source} is no {protocol.__name__}.", f"It must define {methods}.")
    return made
