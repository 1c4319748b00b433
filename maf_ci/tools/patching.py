"""`patch.apply`. Git alone reads the patch's names, and applies it to copies of the files as the model sees them."""

import stat
import tempfile
from pathlib import Path
from typing import Annotated

from pydantic import Field

from maf_ci.core.chat import ToolResult
from maf_ci.core.errors import GitError
from maf_ci.tools.base import Prepared, ToolContext, tool
from maf_ci.tools.errors import BadInput, Refused
from maf_ci.tools.hunks import Section, patched, sections_of
from maf_ci.tools.paths import confine, read_bytes, remove, status, write_bytes
from maf_ci.tools.textfile import TextFile, is_binary, split_lines
from maf_ci.workspace.git.patches import apply_patch, paths_in_patch

MAX_PATCH_CHARS = 2_000_000


@tool("patch.apply", effect="named-paths")
def apply(
    context: ToolContext,
    diff: Annotated[str, Field(min_length=1, max_length=MAX_PATCH_CHARS)],
    strip: Annotated[int | None, Field(ge=0, le=20, description="Leading folders to drop from each name.")] = None,
    dry_run: bool = False,
) -> Prepared:
    """Apply a unified diff, to all of its files or to none. For one small change, use fs.edit."""
    patch = _Patch(diff, strip)
    names = patch.names(context.worktree.scratch)
    for name in names:
        place = confine(context.root, name)
        if place.declared != (name,):
            raise Refused(f"The patch names {name}, which is not the plain path of a file.", f"Name {place.real}.")
    context.refuse_ignored(names)

    def run() -> ToolResult:
        with tempfile.TemporaryDirectory(dir=context.worktree.scratch) as folder:
            results = _patched(context, patch, names, Path(folder))
        if dry_run:
            return ToolResult(output=f"The patch would apply to {', '.join(names)}.")
        for name, result in results.items():
            if result:
                write_bytes(context.root, name, result[0], mode=result[1])
            elif status(context.root, name):
                remove(context.root, name)
        return ToolResult(output=f"Patched {', '.join(names)}.")

    return Prepared(names, run)


class _Patch:
    """A model's diff, normalised so that git can list its paths and apply it."""

    def __init__(self, diff: str, strip: int | None) -> None:
        text = diff.replace("\r\n", "\n").removesuffix("\n") + "\n"
        self.minds_final_newline = "\n\\ No newline" in text
        self.is_binary = "\nGIT binary patch\n" in text
        # The copies have no BOM, so a patch that was made from the real file must lose it too.
        for sign in " -+":
            text = text.replace(f"\n{sign}\ufeff", f"\n{sign}")
        self._sections = sections_of(text)
        if not self._sections:
            raise BadInput("That is no unified diff.", "Begin with `--- a/PATH`, `+++ b/PATH` and a line `@@`.")
        self._strip = _likely_strip(self._sections) if strip is None else strip

    def names(self, folder: Path) -> tuple[str, ...]:
        """Forward and reversed, since only the reverse names the source of a rename."""
        forward, backward = (self._names(folder, self._sections, reverse=reverse) for reverse in (False, True))
        return tuple(sorted({*forward, *backward}))

    def apply_in(self, folder: Path) -> None:
        """`folder` holds a copy of each file that the patch names."""
        exact = []
        latest: dict[str, list[str]] = {}
        for section in self._sections:
            if not section.hunks:
                exact.append(section.with_change([], []))
                continue
            [source] = self._names(folder, [section], reverse=True)
            in_place = not any(line.startswith(("rename from ", "copy from ")) for line in section.header)
            old = latest[source] if in_place and source in latest else _lines_of(folder, source)
            new = patched(source, old, section.hunks)
            if in_place:
                latest[source] = new
            exact.append(section.with_change(old, new))
        try:
            apply_patch(folder, "".join(exact).encode(errors="surrogateescape"), strip=self._strip)
        except GitError as error:
            raise BadInput(str(error), "Nothing was changed.") from error

    def _names(self, folder: Path, sections: list[Section], *, reverse: bool) -> list[str]:
        """Git reads names only from a patch whose hunks are in order, so each file gets one that is."""
        outline = "".join(section.with_change(*_stand_in(section)) for section in sections)
        return paths_in_patch(folder, outline.encode(), strip=self._strip, reverse=reverse)


def _stand_in(section: Section) -> tuple[list[str], list[str]]:
    creates = any(line.startswith(("--- /dev/null", "new file")) for line in section.header)
    deletes = any(line.startswith(("+++ /dev/null", "deleted file")) for line in section.header)
    return ([] if creates else ["old\n"]), ([] if deletes else ["new\n"])


def _likely_strip(sections: list[Section]) -> int:
    """0 if the names plainly lack a first folder such as `a/` and `b/`."""
    for section in sections:
        names = {line[4:].partition("\t")[0] for line in section.header if line.startswith(("--- ", "+++ "))}
        names.discard("/dev/null")
        if len(names) != 1 or names.pop().lstrip('"').startswith(("a/", "b/")):
            return 1
    return 0


def _lines_of(folder: Path, name: str) -> list[str]:
    return split_lines((read_bytes(folder, name) or b"").decode(errors="surrogateescape"))


def _patched(
    context: ToolContext, patch: _Patch, names: tuple[str, ...], stage: Path
) -> dict[str, tuple[bytes, int] | None]:
    """Each file's new bytes and mode, or None where the patch removes it."""
    texts, binaries, modes, padded = {}, {}, {}, set()
    for name in names:
        data, facts = read_bytes(context.root, name), status(context.root, name)
        if data is None or facts is None:
            continue
        context.require_readable(name)
        if is_binary(data):
            binaries[name] = data
        else:
            texts[name] = TextFile(data, context.redactor)
            data = texts[name].view.encode()
            if data and not data.endswith(b"\n") and not patch.minds_final_newline:
                data += b"\n"
                padded.add(name)
        modes[name] = stat.S_IMODE(facts.st_mode)
        write_bytes(stage, name, data, mode=modes[name])
    patch.apply_in(stage)
    if any((stage / name).is_symlink() or (stage / name).is_dir() for name in names):
        raise Refused("A patch may not make a symbolic link or a submodule.")
    gone = [name for name in texts if not (stage / name).exists()]
    results: dict[str, tuple[bytes, int] | None] = {}
    for name in names:
        data = read_bytes(stage, name)
        if data is None:
            results[name] = None
            continue
        origin = name if name in modes else _renamed_from(data, gone, texts)
        if binaries and is_binary(data) and data not in binaries.values() and not patch.is_binary:
            raise BadInput(f"{name} is binary, or text in UTF-16, and lines in UTF-8 would mix two encodings in it.")
        if not is_binary(data) or (origin in texts and not patch.is_binary):
            view = data.decode(errors="surrogateescape")
            if not origin and "\ufffd" in view and any(text.has_unknown_bytes for text in texts.values()):
                raise BadInput(
                    f"{name} would lose the bytes in another encoding that \ufffd stands for.",
                    "Rename a file in one patch, and change it in another.",
                )
            file = texts.get(origin) or TextFile(b"", context.redactor)
            data = file.rewritten(view.removesuffix("\n") if origin in padded else view)
        mode = modes.get(origin, 0o644)
        if ((stage / name).stat().st_mode ^ mode) & stat.S_IXUSR:
            mode = mode & ~0o111 if mode & stat.S_IXUSR else mode | 0o111
        results[name] = data, mode
    return results


def _renamed_from(data: bytes, gone: list[str], texts: dict[str, TextFile]) -> str:
    """The removed file that gave a new one most of its lines, as git judges a rename."""
    lines = set(data.decode(errors="replace").split("\n"))
    shared = {name: len(lines.intersection(texts[name].view.split("\n"))) for name in gone}
    best = max(shared, key=shared.__getitem__, default="")
    return best if 2 * shared.get(best, 0) >= len(lines) else ""
