"""Every call to a model: the choice of backend, the budget, retries and the record."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from maf_ci.backends.catalog import vendor_of_key
from maf_ci.backends.retries import with_retries
from maf_ci.backends.select import Choice, choose, open_backend
from maf_ci.config.backends import BackendSettings
from maf_ci.config.project import Project
from maf_ci.core.chat import Backend, Message, ModelRequest, Turn, estimate_tokens
from maf_ci.core.errors import ConfigError, ContractViolation, MafError
from maf_ci.core.events import ModelReplied
from maf_ci.engine.budget import Meter
from maf_ci.engine.journal import Journal
from maf_ci.engine.request import RunRequest
from maf_ci.engine.threads import in_background


class Rerouted(Exception):
    """The backend now stands for another model, at other prices: size the request again, and send it at once."""


def flags_of(request: RunRequest) -> BackendSettings:
    script = str(request.script) if request.script else None
    return BackendSettings(adapter=request.adapter, model=request.model, base_url=request.base_url, script=script)


def configured_in(project: Project) -> BackendSettings:
    script = project.settings.script
    return project.settings.model_copy(update={"script": script and str(project.root / script)})


def model_users(request: RunRequest, project: Project) -> list[tuple[Sequence[BackendSettings], str | None]]:
    """The settings and the key of each role, council member and bidder."""
    flags, configured = flags_of(request), configured_in(project)
    return [
        *(((flags, role.backend, configured), request.api_key) for role in project.harness.roles.values()),
        *(seat_of(seat.backend, request, configured) for seat in project.settings.stations.seats),
    ]


def seat_of(
    seat: BackendSettings, request: RunRequest, configured: BackendSettings
) -> tuple[Sequence[BackendSettings], str | None]:
    """The settings and the key of a council member or a bidder. Flags only fill its gaps, but a script replaces it."""
    flags, key = flags_of(request), (request.api_key or "").strip()
    if _adapter_in(flags) == "scripted":
        return (flags, configured), None
    # Seats are there to mix providers, and the run's key belongs to one. The others read their own variables.
    if seat.base_url:
        owns_key = seat.base_url == (flags.base_url or configured.base_url)
    else:
        owns_key = _adapter_in(seat) in ("", _adapter_in(flags) or _adapter_in(configured)) or bool(vendor_of_key(key))
    return (seat, flags, configured), key if owns_key else None


def _adapter_in(layer: BackendSettings) -> str:
    return "scripted" if layer.script else (layer.adapter or "").strip().lower()


def choice_of(layers: Sequence[BackendSettings], plugged: Collection[str], api_key: str | None) -> Choice:
    """As `choose`, with the adapters that plug-ins bring."""
    named = [_adapter_in(layer) for layer in layers]
    if (name := next(filter(None, named), "")) not in plugged:
        return choose(*layers, api_key=api_key)
    models = (layer.model for at, layer in enumerate(layers) if next(filter(None, named[at:]), name) == name)
    return Choice(name, next(filter(None, models), ""))


def tokens_in(message: Message) -> int:
    return estimate_tokens(message.text) + sum(estimate_tokens(str(call.input)) for call in message.calls) + 4


class Models:
    def __init__(
        self, request: RunRequest, project: Project, journal: Journal, plugged: Mapping[str, Callable[[str], Backend]]
    ) -> None:
        self.meter = Meter(project.settings.budget)
        self._request = request
        self._project = project
        self._journal = journal
        self._plugged = plugged
        self._configured = configured_in(project)
        self._lock = threading.RLock()
        self._opened: dict[Choice | None, Backend] = {}
        self._by_role: dict[str, Backend] = {}
        earlier = journal.log.record.all(ModelReplied)
        self._replies = Counter(reply.role for reply in earlier)
        for reply in earlier:
            self.meter.charge(reply.turn.usage)

    def backend(self, role: str) -> Backend:
        """Opened on first use, so that a run that needs no model needs no key."""
        with self._lock:
            if role not in self._by_role:
                choice = self._choose(role)
                if choice and choice.picked:
                    self._journal.say(choice.picked)
                self._by_role[role] = self._checked(self._open(choice))
            return self._by_role[role]

    def open(self, settings: BackendSettings) -> Backend:
        """A council member's or a bidder's."""
        layers, key = seat_of(settings, self._request, self._configured)
        choice = None if self._request.backend else choice_of(layers, self._plugged, key)
        return self._checked(self._open(choice, keyless=not key))

    def summariser(self) -> Backend:
        model = BackendSettings(model=self._project.settings.lcm.model)
        return self._checked(self._open(self._choose("summarizer", model)))

    def window(self, role: str, backend: Backend | None) -> int:
        """In tokens. Faults surface at the first real use."""
        configured = self._project.settings.lcm.window_tokens
        with contextlib.suppress(MafError):
            return min(configured, (backend or self._open(self._choose(role))).info.context_tokens or configured)
        return configured

    def warm_up(self, role: str) -> None:
        """Overlaps a client's slow import with the first check. Faults surface at the first real use."""

        def warm() -> None:
            with contextlib.suppress(MafError):
                getattr(self._open(self._choose(role)), "warm", lambda: None)()

        in_background(warm)

    def ask(
        self,
        request: ModelRequest,
        *,
        node: str = "",
        backend: Backend | None = None,
        input_tokens: int | None = None,
        closing: bool = False,
        send: Callable[[ModelRequest], Turn] | None = None,
    ) -> tuple[Turn, Turn]:
        """Gives the turn as recorded, for the history, and as the model wrote it, for the tools."""
        written: list[Turn] = []

        def work() -> ModelReplied:
            chosen = backend or self.backend(request.role)
            size = input_tokens or estimate_tokens(request.system) + sum(map(tokens_in, request.messages))
            with self._lock:
                ordinal = self._replies[request.role]
                self._replies[request.role] += 1
            began = time.monotonic()
            while not written:
                allowance = self.meter.allowance(chosen.info, size, request.max_output_tokens, closing=closing)
                with contextlib.suppress(Rerouted), allowance as granted:
                    sized = replace(request, ordinal=ordinal, max_output_tokens=granted)
                    turn = self._with_retries(send or chosen.complete, sized, closing)
                    self.meter.charge(turn.usage)
                    written.append(turn)
            for warning in getattr(chosen, "warnings", ()):
                self._journal.say(warning, "warning")
            elapsed = round((time.monotonic() - began) * 1000)
            return ModelReplied(node=node, role=request.role, backend=chosen.info, turn=turn, duration_ms=elapsed)

        recorded = self._journal.once(request.step, work).turn
        return recorded, written[0] if written else recorded

    def _with_retries(self, send: Callable[[ModelRequest], Turn], request: ModelRequest, closing: bool) -> Turn:
        left = partial(self.meter.seconds_left, closing=closing)
        return with_retries(
            lambda: send(replace(request, timeout_seconds=min(request.timeout_seconds, left()))),
            self._project.settings.dag.retry,
            left,
            lambda text: self._journal.say(text, "warning"),
        )

    def _choose(self, name: str, *above_flags: BackendSettings) -> Choice | None:
        role = self._project.harness.roles.get(name)
        own = role.backend if role else None
        layers = [layer for layer in (*above_flags, flags_of(self._request), own, self._configured) if layer]
        return None if self._request.backend else choice_of(layers, self._plugged, self._request.api_key)

    def _open(self, choice: Choice | None, *, keyless: bool = False) -> Backend:
        with self._lock:
            if choice not in self._opened:
                backend = self._made(choice, keyless) if choice else self._request.backend
                assert backend is not None
                self._opened[choice] = self._request.wrap_backend(backend) if self._request.wrap_backend else backend
            return self._opened[choice]

    def _made(self, choice: Choice, keyless: bool) -> Backend:
        if choice.adapter not in self._plugged:
            return open_backend(choice, api_key=None if keyless else self._request.api_key)
        try:
            backend = self._plugged[choice.adapter](choice.model)
        except MafError:
            raise
        except Exception as error:
            raise ContractViolation(f"The backend {choice.adapter} could not be made: {error!r}.") from error
        if not isinstance(backend, Backend):
            raise ContractViolation(f"The backend {choice.adapter} lacks `info` or `complete`.")
        return backend

    def _checked(self, backend: Backend) -> Backend:
        if self._project.settings.budget.max_cost_usd:
            info = backend.info
            if info.output_usd_per_mtok is None and not info.scripted:
                raise ConfigError(
                    f"budget.maxCostUsd is set, but the price of {info.model or info.adapter} is unknown.",
                    "Give it under `prices` in .maf/config.yaml, or bound the run with budget.maxTokens instead.",
                )
        return backend
