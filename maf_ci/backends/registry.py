"""The one list of backends, through which every command chooses and opens one.

To add a built-in backend, write a subclass with an `adapter`, and name it in `_BUILT_IN`. The base class gives it
prices and the repair of tool calls. Take `OpenAIBackend` or `AnthropicBackend` for a service with that vendor's API,
as `OpenRouterBackend` does; `HttpBackend` for another API, as in `ollama_api.py`; and `CliBackend` for an agent CLI,
as in `gemini_cli.py`.
"""

import importlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from maf_ci.backends import select
from maf_ci.backends.adapter import Adapter
from maf_ci.backends.select import Choice
from maf_ci.config.backends import BackendSettings
from maf_ci.core import plugins
from maf_ci.core.chat import Backend
from maf_ci.core.errors import ConfigError, ContractViolation, MafError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

# `module:Class` in this package, in the order of preference when nothing is configured.
_BUILT_IN = (
    "anthropic_api:AnthropicBackend",
    "openai_api:OpenAIBackend",
    "openai_api:OpenRouterBackend",
    "claude_cli:ClaudeBackend",
    "codex_cli:CodexBackend",
    "gemini_cli:GeminiBackend",
    "ollama_api:OllamaBackend",
    "clouds:BedrockBackend",
    "clouds:VertexBackend",
    "clouds:FoundryBackend",
    "clouds:AzureBackend",
    "scripted:ScriptedBackend",
)

Factory = Callable[[str], Backend]
"""Makes a plug-in's backend from a model's name."""


class BackendRegistry:
    """The built-in adapters, those of the caller's `Extensions.backends`, and those of installed plug-ins."""

    def __init__(self, given: Mapping[str, Factory] | None = None) -> None:
        self.adapters: dict[str, Adapter] = {}
        """By name, in the order of preference."""
        self._classes: dict[str, Any] = {}
        self._given: dict[str, Factory] = {}
        self._installed: dict[str, EntryPoint] = {}
        for place in _BUILT_IN:
            module, name = place.split(":")
            backend_class = getattr(importlib.import_module(f"{__package__}.{module}"), name)
            self._classes[self._add(backend_class.adapter)] = backend_class
        if not isinstance(given, Mapping | None):
            raise ConfigError(f"Extensions.backends is a {type(given).__name__}.", "Give a mapping from names.")
        for name, factory in (given or {}).items():
            self._given[self._add(Adapter(name=name.lower(), plugin=True))] = factory
        for point in plugins.installed("backends"):
            self._installed[self._add(Adapter(name=point.name.lower(), plugin=True))] = point

    def named(self, name: str) -> Adapter:
        return select.adapter_named(self.adapters, name)

    def choose(self, *layers: BackendSettings, api_key: str | None = None) -> Choice:
        """The first layer to set a value wins, but what was written for one adapter is never used with another."""
        return select.choose(self.adapters, layers, api_key)

    def open(self, choice: Choice, *, api_key: str | None = None) -> Backend:
        """Cheap for a built-in adapter: its client and prices load in the backend's `warm()`, or on first use."""
        adapter = self.named(choice.adapter)
        if adapter.plugin:
            return self._open_plugin(choice)
        key = select.key_of(self.adapters, adapter, choice.base_url, api_key)
        backend: Backend = self._classes[adapter.name](choice, key)
        return backend

    def factory(self, name: str) -> Factory:
        """Loads a plug-in's adapter, and makes no backend."""
        if name in self._given:
            return self._given[name]
        factory: Factory = plugins.load(self._installed[name])
        return factory

    def load_plugins(self) -> None:
        """Raises for one that is broken, so that a run stops before it starts."""
        for name in self._installed:
            self.factory(name)

    def vendor_of_key(self, key: str) -> str:
        return select.vendor_of_key(self.adapters, key)

    def destination(self, *layers: BackendSettings, api_key: str) -> str:
        """Who would get the key: a vendor at its default address, another address, or "" if `choose` refuses."""
        try:
            choice = self.choose(*layers, api_key=api_key)
        except ConfigError:
            return ""
        adapter = self.adapters[choice.adapter]
        given, default = (url.rstrip("/").removesuffix("/v1") for url in (choice.base_url or "", adapter.url))
        if given and given != default:
            return given
        return adapter.vendor or adapter.name

    def _add(self, adapter: Adapter) -> str:
        if adapter.name in self.adapters:
            raise ConfigError(f"Two backends are named {adapter.name!r}.", "Rename or uninstall one.")
        self.adapters[adapter.name] = adapter
        return adapter.name

    def _open_plugin(self, choice: Choice) -> Backend:
        try:
            backend = self.factory(choice.adapter)(choice.model)
        except MafError:
            raise
        except Exception as error:
            raise ContractViolation(f"The backend {choice.adapter} could not be made: {error!r}.") from error
        if not isinstance(backend, Backend):
            raise ContractViolation(f"The backend {choice.adapter} lacks `info` or `complete`.")
        return backend
