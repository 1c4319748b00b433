"""Finds a config file however it is spelt.

A file with a nearly right name is an error, because its rules would otherwise be silently ignored.
"""

import difflib
import posixpath
import re
from collections.abc import Iterable

from maf_ci.core.errors import ConfigError

_MEANINGS = {
    **dict.fromkeys(("config", "configs", "configuration", "conf", "cfg", "settings", "maf"), "config"),
    **dict.fromkeys(("policy", "policies", "rules"), "policy"),
    **dict.fromkeys(("roles", "role"), "roles"),
    **dict.fromkeys(("verify", "verification"), "verify"),
}
_READ_SUFFIXES = ("yaml", "yml", "json")
_OTHER_SUFFIXES = ("toml", "ini", "cfg", "conf", "txt", "rtf", "xml")
_SET_ASIDE = {"backup", "bak", "disabled", "dist", "example", "old", "orig", "sample", "schema", "template"}
_TYPO = 0.8
# `.maf.yaml` or `maf-policy.yaml` at the root or in .github, and anything in a folder such as `.MAF` or `.maf-ci`.
_MISPLACED = re.compile(
    r"(?:\.github/)?(?P<name>\.maf[^/]*\.\w+|maf[-_.](?:config|policy|roles|verify)\.\w+)"
    r"|(?:\.github/)?\.maf(?:[-_]?ci)? ?/(?P<inside>[^/]+)"
    r"|\.maf/(?P<folder>config|policy|policies|roles)(?:\.d)?/[^/]+\.(?:ya?ml|json)",
    re.IGNORECASE,
)


def locate(paths: Iterable[str], stem: str) -> str | None:
    """Which of these repository-relative paths is `.maf/STEM.yaml`, in any letter case and any suffix that is read."""
    nearby = [path for path in paths if path[0] in ".mM" and path[:8].lower().startswith((".maf", "maf", ".github/"))]
    names = {f"{stem}.{suffix}" for suffix in _READ_SUFFIXES}
    found = sorted({path for path in nearby if path.startswith(".maf/") and path[5:].lower() in names})
    if len(found) > 1:
        raise ConfigError(f"Both {found[0]} and {found[1]} exist.", "Keep one.")
    for path in sorted(set(nearby) - set(found)):
        words = _words(path)
        # Beside the real file, `policy-strict.yaml` is a variant to pass with a flag.
        is_variant = len(words) > 1 or posixpath.dirname(path) != ".maf"
        if _meaning(words) == stem and not (found and is_variant):
            step = f"Merge it into {found[0]}" if found else f"Save it as YAML in .maf/{stem}.yaml"
            raise ConfigError(
                f"{path!r} looks like maf's {stem} file, but is not read under that name.",
                f"{step}. If it is something else, rename it or move it to a folder such as .maf/other/.",
            )
    return found[0] if found else None


def _words(path: str) -> list[str]:
    """The words of a name without its suffixes, or none if the path cannot have been meant as a config file."""
    misplaced = _MISPLACED.fullmatch(path)
    if not misplaced:
        return []
    if misplaced["folder"]:
        return [misplaced["folder"].lower()]
    name = (misplaced["name"] or misplaced["inside"]).strip().lower()
    # Editors and macOS leave such files beside the real one.
    if name.endswith(("~", "#")) or name.startswith(("._", ".#")):
        return []
    parts = name.strip(".").split(".")
    if len(parts) > 1 and not _is_config_suffix(parts[-1]):
        return []
    while len(parts) > 1 and _is_config_suffix(parts[-1]):
        parts.pop()
    words = re.findall(r"[^\W_]+", " ".join(parts))
    if _SET_ASIDE.intersection(words):
        return []
    return [word for word in words if word not in ("maf", "ci")] or words[:1]


def _is_config_suffix(suffix: str) -> bool:
    if suffix in ("js", "py"):
        return False
    return suffix in _OTHER_SUFFIXES or bool(difflib.get_close_matches(suffix, _READ_SUFFIXES, cutoff=0.65))


def _meaning(words: list[str]) -> str | None:
    """Which config file these words name, allowing for a typo."""
    for word in words:
        close = difflib.get_close_matches(word, _MEANINGS, n=1, cutoff=_TYPO)
        if close:
            return _MEANINGS[close[0]]
    return None
