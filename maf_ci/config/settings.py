"""The shape of `.maf/config.yaml`."""

from pydantic import Field

from maf_ci.config.backends import BackendSettings
from maf_ci.config.checks import CheckSpec, Generator, HomeFolder, VariableValue
from maf_ci.config.context import ContextSettings, LcmSettings
from maf_ci.config.engine import Budget, CommitSettings, DagSettings, Timeouts
from maf_ci.config.gate import GateSettings
from maf_ci.config.github import GithubSettings
from maf_ci.config.memory import MemorySettings
from maf_ci.config.sandbox import SandboxSettings
from maf_ci.config.stations import StationSettings


class Settings(BackendSettings):
    """The settings of `.maf/config.yaml`."""

    setup: str | None = Field(None, description="Installs into an environment of the run's own.")
    setup_timeout_ms: int = Field(1_200_000, gt=0, description="The limit for setup, and for each generator.")
    setup_cache_mb: int = Field(5120, ge=0, description="Disk space for installs that local runs reuse. 0 is off.")
    checks: tuple[CheckSpec, ...] | None = Field(None, description="Detected when absent.")
    generate: tuple[Generator, ...] = ()
    env: dict[str, VariableValue] = Field({}, description="Variables for setup and checks.")
    caches: tuple[HomeFolder, ...] = Field((), description="On a runner, each run gets a copy of these folders.")
    pass_env: tuple[str, ...] = Field((), description="Variables that setup and checks inherit.")
    worktree: bool = Field(True, description="`false` means `--apply` on every run.")
    budget: Budget = Field(default_factory=Budget)
    commit: CommitSettings = Field(default_factory=CommitSettings)
    context: ContextSettings = Field(default_factory=ContextSettings)
    dag: DagSettings = Field(default_factory=DagSettings)
    gate: GateSettings = Field(default_factory=GateSettings)
    github: GithubSettings = Field(default_factory=GithubSettings)
    lcm: LcmSettings = Field(default_factory=LcmSettings)
    memory: MemorySettings = Field(default_factory=MemorySettings)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    stations: StationSettings = Field(default_factory=StationSettings)
    timeouts: Timeouts = Field(default_factory=Timeouts)
