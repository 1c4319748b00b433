"""Reads what `maf scan` needs of the config file, so that a commit neither waits for the rest nor fails on it."""

from maf_ci.config.gate import GateSettings
from maf_ci.config.names import locate
from maf_ci.config.sandbox import SandboxSettings
from maf_ci.config.source import FileSource, read_listed
from maf_ci.core.model import Strict

# Checking these takes a sixth of the hook's time. A key that is not listed may be a misspelt `gate`, so it has the
# whole file checked.
OTHER_KEYS = frozenset(
    """
    adapter model baseUrl setup setupTimeoutMs checks generate env caches passEnv worktree
    budget commit context dag github lcm memory stations timeouts
    """.split()  # noqa: SIM905
)


class _Sections(Strict):
    """The parts of the config file that a scan obeys."""

    gate: GateSettings = GateSettings.model_construct()
    sandbox: SandboxSettings = SandboxSettings.model_construct()


def read_scan_settings(source: FileSource) -> tuple[GateSettings, SandboxSettings]:
    # `model_construct` gives the defaults without building a validator, which is slow.
    sections = _Sections.model_construct()
    name = locate([*source.listing("."), *source.listing(".maf")], "config")
    if name is None:
        return sections.gate, sections.sandbox
    from maf_ci.config.files import parse_yaml, validate

    document = parse_yaml(read_listed(source, name), name)
    if not isinstance(document, dict) or document.keys() - OTHER_KEYS - _Sections.model_fields.keys():
        from maf_ci.config.settings_file import read_settings

        settings, _ = read_settings(document, name)
        return settings.gate, settings.sandbox
    # A key with nothing after it is a section whose lines are all commented out.
    own = {key: document[key] for key in _Sections.model_fields if document.get(key) is not None}
    if own:
        sections = validate(_Sections, own, name)
    return sections.gate, sections.sandbox
