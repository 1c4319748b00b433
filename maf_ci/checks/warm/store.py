"""The folder that holds earlier installs. Only maf writes there, and an entry never changes once it is there."""

import contextlib
import json
import os
import secrets
import time
from collections.abc import Iterator
from pathlib import Path

from maf_ci.checks.warm.archive import Contents, Packed, pack
from maf_ci.checks.warm.inputs import Inputs
from maf_ci.core.model import Strict

# An archive without a record is still being written, or its run was killed.
_ABANDONED_AFTER_SECONDS = 3600


class Record(Strict):
    """When an archive may stand in for an install. It is written last, so its archive is whole."""

    expires: float
    archive_bytes: int
    inputs: Inputs
    packed: Packed


def store_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "maf", "setups").absolute()


class Store:
    """Needs no lock: names are unique, records appear by a rename, and an open archive outlives its removal."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._max_bytes = max_bytes

    def entries(self, key: str) -> Iterator[tuple[Path, Record]]:
        """Each archive under this key, with its record. One that is damaged, or of another release, is passed over."""
        for file in self._folder.glob(f"{key}-*.json"):
            with contextlib.suppress(OSError, ValueError):
                record, archive = Record.model_validate(json.loads(file.read_bytes())), file.with_suffix(".tar")
                if record.expires > time.time() and archive.stat().st_size == record.archive_bytes:
                    yield archive, record

    def note_used(self, archive: Path) -> None:
        with contextlib.suppress(OSError):
            os.utime(archive)

    def add(self, key: str, contents: Contents, inputs: Inputs, lifetime_seconds: float) -> None:
        if contents.size > self._max_bytes:
            return
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._trim(self._max_bytes - contents.size)
        archive = self._folder / f"{key}-{secrets.token_hex(6)}.tar"
        draft = archive.with_suffix(".draft")
        try:
            with archive.open("xb") as file:
                packed = pack(contents, file)
            expires, size = time.time() + lifetime_seconds, archive.stat().st_size
            record = Record(expires=expires, archive_bytes=size, inputs=inputs, packed=packed)
            draft.write_text(json.dumps(record.model_dump()))
            draft.rename(archive.with_suffix(".json"))
        except BaseException:
            self.remove(archive)
            raise
        self._trim(self._max_bytes)

    def remove(self, archive: Path) -> None:
        for suffix in (".json", ".draft", ".tar"):
            archive.with_suffix(suffix).unlink(missing_ok=True)

    def _trim(self, max_bytes: int) -> None:
        """Keeps the entries that were used last."""
        found = []
        for archive in self._folder.glob("*.tar"):
            with contextlib.suppress(FileNotFoundError):
                found.append((archive.stat(), archive))
        total = 0
        for facts, archive in sorted(found, key=lambda pair: -pair[0].st_mtime):
            is_old = facts.st_mtime < time.time() - _ABANDONED_AFTER_SECONDS
            is_abandoned = is_old and not archive.with_suffix(".json").exists()
            if is_abandoned or total + facts.st_size > max_bytes:
                self.remove(archive)
            else:
                total += facts.st_size
