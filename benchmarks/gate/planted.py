"""How many planted generic secrets the gate blocks.

Usage: python benchmarks/gate/planted.py
"""

from planted_secrets import cases

from maf_ci.config.gate import GateSettings
from maf_ci.security.edits import Comparison
from maf_ci.security.gate import Scanners
from maf_ci.security.redaction import Redactor
from maf_ci.security.source import FileEdit, FileVersion


def is_blocked(path: str, text: str) -> bool:
    """As a new file, by the secrets stage alone."""
    settings = GateSettings()
    change = Comparison([[FileEdit(FileVersion(path, text.encode()))]])
    findings = Scanners(settings, Redactor(), only={"secrets"}).scan([change]).findings
    return any(finding.reaches(settings.threshold) for finding in findings)


if __name__ == "__main__":
    planted = list(cases())
    missed = [path for path, text in planted if not is_blocked(path, text)]
    for path in missed:
        print(f"  missed: {path}")
    print(f"{len(planted) - len(missed)} of {len(planted)} blocked")
