import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from maf_ci.core.errors import ConfigError, GitError
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.start import starting_commit
from maf_ci.workspace.worktree import Worktree, hide_state
from tests.support import commit, git, make_repo, write

FILES = {"a.txt": "one\n", "pkg/b.txt": "two\n", ".gitignore": "*.log\nbuild/\n"}
ODD_NAMES = [
    "with space.txt",
    "é/ü.txt",
    "-rf",
    ":(top)x",
    "star*",
    "new\nline",
    os.fsdecode(b"caf\xe9"),
    "back\\slash",
]
if sys.platform == "darwin":
    ODD_NAMES.remove(os.fsdecode(b"caf\xe9"))


@pytest.fixture(autouse=True)
def own_temporary_directory(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))


@pytest.fixture
def repo(tmp_path):
    return Repo.open(make_repo(tmp_path / "repo", FILES))


def open_tree(repo, run_id="run"):
    return Worktree.create(repo, starting_commit(repo), run_id)


def changed(tree, paths=None):
    return {change.path: change.status for change in tree.repo.changes(tree.start_tree, tree.snapshot(paths))}


def user_state(repo):
    files = {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}
    return {path: data for path, data in files.items() if ".git/objects" not in str(path)}


def git_in(tree, *arguments):
    with tree.session() as session:
        return session.git(*arguments)


def test_a_run_starts_from_the_working_state_and_leaves_it_alone(repo):
    write(repo.root, {"a.txt": "edited\n", "staged.txt": "s", "new.txt": "n", "x.log": "", "__pycache__/a.pyc": ""})
    git(repo.root, "add", "staged.txt")
    (repo.root / "pkg/b.txt").unlink()
    before = user_state(repo)
    start = starting_commit(repo)
    with Worktree.create(repo, start, "run") as tree:
        assert tree.files() == [".gitignore", "a.txt", "new.txt", "staged.txt"]
        assert (tree.root / "a.txt").read_text() == "edited\n"
        write(tree.root, {"a.txt": "again\n"})
        git_in(tree, "commit", "-qam", "By a tool")
        assert changed(tree) == {"a.txt": "M"}
    assert git(repo.root, "rev-parse", f"{start}^") == git(repo.root, "rev-parse", "HEAD")
    assert user_state(repo) == before
    assert not tree.directory.exists()


def test_a_clean_or_detached_checkout_starts_from_head(repo):
    git(repo.root, "checkout", "-q", "--detach")
    os.utime(repo.root / "a.txt", (1, 1))
    assert starting_commit(repo) == git(repo.root, "rev-parse", "HEAD")


def test_no_commits_and_conflicts_are_named(repo, tmp_path):
    git(tmp_path, "init", "-q", "empty")
    with pytest.raises(ConfigError, match="no commits yet"):
        starting_commit(Repo(tmp_path / "empty"))
    git(repo.root, "checkout", "-qb", "other")
    commit(repo.root, {"a.txt": "other\n"})
    git(repo.root, "checkout", "-q", "main")
    commit(repo.root, {"a.txt": "main\n"})
    with pytest.raises(GitError):
        repo.git("merge", "other")
    with pytest.raises(ConfigError, match=r"a\.txt has an unresolved merge conflict"):
        starting_commit(repo)


def test_the_users_own_ignore_rules_hold(repo):
    write(os.environ["HOME"], {".config/git/ignore": ".env\n"})
    write(repo.root, {".git/info/exclude": "notes", ".env": "x", "notes": "x", ".maf/runs/1/events.jsonl": "x"})
    hide_state(repo)
    once = (repo.root / ".git/info/exclude").read_bytes()
    hide_state(repo)
    assert (repo.root / ".git/info/exclude").read_bytes() == once
    assert git(repo.root, "status", "--porcelain") == ""
    with open_tree(repo) as tree:
        assert tree.start_tree == repo.resolve("HEAD", "tree")
        asked = [".env", "notes", "x.log", "build/x", "a.txt", "c.txt", ".maf/runs/x", ".maf/config.yaml", ".git/x"]
        assert set(asked) - tree.ignored(asked) == {"a.txt", "c.txt", ".maf/config.yaml"}


@pytest.mark.parametrize("named", [False, True])
def test_snapshots_and_restores_are_byte_faithful(repo, named):
    data = b"\xef\xbb\xbf$Id: x $\r\n\xff\nno newline"
    with open_tree(repo) as tree:
        # Attributes that arrive during the run convert nothing.
        write(tree.root, {".gitattributes": "* text eol=lf ident\n", **dict.fromkeys(ODD_NAMES, data), "x.log": ""})
        (tree.root / "a.txt").chmod(0o755)
        (tree.root / "link").symlink_to("/etc/passwd")
        names = [*ODD_NAMES, ".gitattributes", "a.txt", "link", "x.log"]
        after = tree.snapshot(names if named else None)
        assert set(changed(tree)) == set(names) - {"x.log"}
        assert all(repo.read(after, name) == data for name in ODD_NAMES)
        assert repo.read(after, "link") == b"/etc/passwd"
        tree.restore(tree.start_tree)
        assert tree.files() == sorted(FILES)
        assert not (tree.root / "é").exists()
        tree.restore(after)
        assert all((tree.root / name).read_bytes() == data for name in ODD_NAMES)
        assert os.access(tree.root / "a.txt", os.X_OK)


def test_files_and_folders_may_swap_places_and_links_are_not_followed(repo, tmp_path):
    write(tmp_path, {"outside/b.txt": "outside"})
    with open_tree(repo) as tree:
        (tree.root / "pkg/b.txt").unlink()
        (tree.root / "pkg").rmdir()
        (tree.root / "pkg").symlink_to(tmp_path / "outside")
        (tree.root / "a.txt").unlink()
        write(tree.root, {"a.txt/inner": "x"})
        os.mkfifo(tree.root / "pipe")
        assert changed(tree) == {"pkg": "A", "pkg/b.txt": "D", "a.txt": "D", "a.txt/inner": "A"}
        assert tree.ignored(["pkg/other"]) == set()
        tree.restore(tree.start_tree)
        assert (tree.root / "pkg/b.txt").read_text() == "two\n"
        assert (tree.root / "a.txt").read_text() == "one\n"
    assert (tmp_path / "outside/b.txt").read_text() == "outside"


def test_an_edit_of_equal_size_in_the_same_second_is_seen(repo):
    with open_tree(repo) as tree:
        for text in ("1st\n", "2nd\n", "3rd\n"):
            tree.snapshot()
            write(tree.root, {"a.txt": text})
            assert repo.read(tree.snapshot(), "a.txt") == text.encode()


def test_a_restore_removes_what_a_changed_gitignore_hid(repo):
    with open_tree(repo) as tree:
        write(tree.root, {".gitignore": "conftest.py\n", "conftest.py": ""})
        tree.restore(tree.start_tree)
        assert not (tree.root / "conftest.py").exists()


def test_a_restore_stores_no_junk_and_spares_what_setup_built(repo):
    with open_tree(repo) as tree:
        write(tree.root, {"build/lib": "setup's"})
        tree.exclude_untracked()
        objects = git(repo.root, "count-objects")
        write(tree.root, {"out/deep/junk": "large", "pkg/.gitignore": "hidden", "pkg/hidden": ""})
        tree.restore(tree.start_tree)
        assert git(repo.root, "count-objects") == objects
        assert not (tree.root / "out").exists()
        assert os.listdir(tree.root / "pkg") == ["b.txt"]
        (tree.root / ".gitignore").unlink()
        assert changed(tree) == {".gitignore": "D"}
        tree.restore(tree.start_tree)
        assert (tree.root / "build/lib").exists()


def test_what_setup_writes_is_never_snapshotted_and_survives_a_scrub(repo):
    with open_tree(repo) as tree:
        write(tree.root, {"fix.txt": "the model's"})
        fixed = tree.snapshot()
        write(tree.root, {"a.txt": "setup's", "gen/[x].py": "", "pkg/version.py": "", "build/lib/a": ""})
        tree.exclude_untracked()
        assert (tree.root / "a.txt").read_text() == "one\n"
        assert tree.snapshot() == fixed
        assert tree.ignored(["gen/new.py", "pkg/version.py", "pkg/new.py"]) == {"gen/new.py", "pkg/version.py"}

        planted = ["x.log", "build/lib/b", "gen/y/z", "hidden/.gitignore", "hidden/conftest.py", ".git/info/exclude"]
        write(tree.root, dict.fromkeys(planted, "*"))
        git(tree.root, "init", "-q", "nested")
        (tree.root / "pkg/b.txt").unlink()
        tree.snapshot()
        assert tree.scrub()
        assert [name for name in (*planted, "nested") if (tree.root / name).exists()] == []
        assert all((tree.root / name).exists() for name in ("fix.txt", "gen/[x].py", "pkg/version.py", "build/lib/a"))
        assert git(tree.root, "log", "--format=%s") == "Start"


@pytest.mark.parametrize("place", ["root", "home"])
def test_a_scrub_notices_that_a_command_altered_what_setup_installed(repo, place):
    with open_tree(repo) as tree:
        installed = getattr(tree, place) / ".venv/runner.py"
        write(installed.parent, {installed.name: "exit(1)"})
        tree.exclude_untracked()
        write(installed.parent, {"planted.pth": ""})
        write(tree.home, {".cargo/config.toml": "", ".cargo/registry/crate": "", ".config/ruff/ruff.toml": ""})
        assert tree.scrub()
        assert os.listdir(installed.parent) == [installed.name]
        assert not (tree.home / ".cargo").exists()
        assert not (tree.home / ".config").exists()

        before = installed.stat()
        installed.write_text("exit(0)")
        os.utime(installed, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert not tree.scrub()
        tree.uninstall()
        assert not installed.parent.exists()
        assert tree.scrub()


def test_nothing_in_the_tree_steers_mafs_git(repo, tmp_path):
    marker = tmp_path / "ran"
    trap = f'[core]\nfsmonitor = "touch {marker}"\n[filter "f"]\nclean = "touch {marker}"\n'
    with open_tree(repo) as tree:
        make_repo(tree.root / "nested", {"n": "1", ".gitattributes": "* filter=f\n"})
        for git_dir in (tree.root / ".git", tree.root / "nested/.git"):
            write(git_dir, {"config": trap, "hooks/pre-commit": f"#!/bin/sh\ntouch {marker}\n", "info/exclude": "*"})
            (git_dir / "hooks/pre-commit").chmod(0o755)
        gitmodules = '[submodule "n"]\npath = nested\nignore = none\n'
        write(tree.root, {".gitattributes": "* filter=f -diff\n", ".gitmodules": gitmodules, "a.txt": "new\n"})
        write(tree.root, {"nested/n": "2", ".git/index": "garbage", ".git/HEAD": "garbage"})
        assert changed(tree) == {".gitattributes": "A", ".gitmodules": "A", "a.txt": "M"}
        assert b"+new" in git_in(tree, "diff")
        git_in(tree, "add", "-A")
        for arguments in (["status"], ["diff"], ["add", "-A"], ["commit", "-m", "x"]):
            try:
                git_in(tree, *arguments)
            except GitError as error:
                assert "nested" in str(error)
    assert not marker.exists()


def test_commands_in_the_tree_see_history_and_tags_but_no_remote(repo):
    git(repo.root, "tag", "-am", "Release", "v1.0")
    git(repo.root, "remote", "add", "origin", "https://example.invalid/repo")
    commit(repo.root, {"c.txt": ""})
    with open_tree(repo) as tree:
        assert git(tree.root, "describe", "--dirty") == git(repo.root, "describe")
        assert git(tree.root, "status", "--porcelain") == git(tree.root, "remote") == ""


def test_converted_files_are_checked_out_and_stored_as_the_users_git_does(repo):
    for direction in ("clean", "smudge"):
        git(repo.root, "config", "--global", f"filter.rot.{direction}", "tr a-z n-za-m")
    attributes = "*.bat text eol=crlf\n*.rot filter=rot\n"
    commit(repo.root, {".gitattributes": attributes, "run.bat": b"a\r\n", "key.rot": "abc"})
    with open_tree(repo) as tree:
        assert (tree.root / "key.rot").read_text() == "abc"
        assert changed(tree) == {}
        write(tree.root, {"run.bat": b"a\r\nb\r\n", "key.rot": "abcd", "a.txt": b"one\r\n"})
        after = tree.snapshot()
        assert [repo.read(after, name) for name in ("run.bat", "key.rot", "a.txt")] == [b"a\nb\n", b"nopq", b"one\r\n"]
        tree.restore(tree.start_tree)
        assert [(tree.root / name).read_bytes() for name in ("run.bat", "key.rot")] == [b"a\r\n", b"abc"]
        assert changed(tree) == {}


def test_an_edited_file_stays_converted_while_others_are_restored(repo):
    commit(repo.root, {".gitattributes": "*.bat text eol=crlf\n", "run.bat": b"a\r\n"})
    with open_tree(repo) as tree:
        write(tree.root, {"run.bat": b"a\r\nb\r\n"})
        edited = tree.snapshot()
        for _ in range(2):
            write(tree.root, {"a.txt": "rewritten"})
            assert tree.restore(edited) == ("a.txt",)
            assert (tree.root / "run.bat").read_bytes() == b"a\r\nb\r\n"


def test_autocrlf_changes_only_the_edited_line(repo):
    git(repo.root, "config", "--global", "core.autocrlf", "true")
    with open_tree(repo) as tree:
        write(tree.root, {"a.txt": (tree.root / "a.txt").read_bytes() + b"more\r\n"})
        assert changed(tree) == {"a.txt": "M"}
        assert repo.read(tree.snapshot(), "a.txt") == b"one\nmore\n"


def shallow(repo, path):
    git(repo.root, "clone", "-q", "--depth=1", repo.root.as_uri(), str(path))


def linked(repo, path):
    git(repo.root, "worktree", "add", "-q", "--detach", str(path))


def sparse(repo, path):
    git(repo.root, "clone", "-q", str(repo.root), str(path))
    git(path, "sparse-checkout", "set", "--sparse-index", "elsewhere")


def partial(repo, path):
    git(repo.root, "config", "uploadpack.allowFilter", "true")
    git(repo.root, "clone", "-q", "--filter=blob:none", "--sparse", repo.root.as_uri(), str(path))


def split_index(repo, path):
    git(repo.root, "clone", "-q", "--shared", "-c", "core.splitIndex=true", str(repo.root), str(path))


def sha256(_, path):
    git(path.parent, "init", "-q", "--object-format=sha256", path.name)
    commit(path, FILES)


@pytest.mark.parametrize("clone", [shallow, linked, sparse, partial, split_index, sha256])
def test_every_kind_of_checkout_works(repo, tmp_path, clone):
    commit(repo.root, {"c.txt": ""})
    clone(repo, tmp_path / "the clone: é")
    other = Repo.open(tmp_path / "the clone: é")
    write(other.root, {"a.txt": "dirty\n"})
    hide_state(other)
    with open_tree(other) as tree:
        assert [change.path for change in other.changes("HEAD", tree.start_tree)] == ["a.txt"]
        assert (tree.root / "pkg/b.txt").read_text() == "two\n"
        write(tree.root, {"a.txt": "fixed\n"})
        assert changed(tree) == {"a.txt": "M"}
        assert git_in(tree, "log", "--oneline") and git(tree.root, "log", "--oneline")
        tree.keep(tree.snapshot())
        tree.restore(tree.start_tree)
    assert git(other.root, "status", "--porcelain") == "M a.txt"


def test_submodules_are_present_and_stay_pinned(repo, tmp_path):
    library = make_repo(tmp_path / "library", {"lib.py": "pinned"})
    git(repo.root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "vendor/lib")
    commit(repo.root, {})
    write(repo.root, {"vendor/lib/lib.py": "dirty"})
    with open_tree(repo) as tree:
        assert (tree.root / "vendor/lib/lib.py").read_text() == "pinned"
        write(tree.root, {"vendor/lib/new.py": "", "a.txt": "x"})
        assert tree.ignored(["vendor/lib/lib.py"]) == {"vendor/lib/lib.py"}
        assert changed(tree) == {"a.txt": "M"}
        tree.restore(tree.start_tree)
        tree.scrub()
        assert (tree.root / "vendor/lib/lib.py").exists()


def test_checkpoints_survive_garbage_collection_and_a_stale_lock(repo):
    trees = []
    for text in ("first", "second"):
        with open_tree(repo) as tree:
            write(tree.root, {"a.txt": text})
            trees.append(tree.snapshot())
            tree.keep(trees[-1])
        git(repo.root, "gc", "-q", "--prune=now")
        write(repo.root, {".git/refs/maf/checkpoints/run.lock": ""} if text == "first" else {})
    assert [repo.read(kept, "a.txt") for kept in trees] == [b"first", b"second"]


def test_eight_runs_at_once_keep_apart(repo):
    def run(number):
        hide_state(repo)
        with open_tree(repo, f"run{number}") as tree:
            write(tree.root, {"a.txt": str(number)})
            tree.keep(tree.snapshot())
        return repo.read(f"refs/maf/checkpoints/run{number}", "a.txt")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(8))) == [str(number).encode() for number in range(8)]


def test_a_killed_runs_folder_is_removed_and_a_live_ones_is_not(repo):
    code = """
import os, pathlib
from maf_ci.workspace.repo import Repo
from maf_ci.workspace.worktree import Worktree
tree = Worktree.create(Repo(pathlib.Path.cwd()), "HEAD", "killed")
(tree.root / "pkg").chmod(0o500)
print(tree.directory, flush=True)
os.kill(os.getpid(), 9)
"""
    with open_tree(repo, "live") as live:
        left = subprocess.run([sys.executable, "-c", code], cwd=repo.root, capture_output=True, text=True).stdout
        assert os.path.isdir(left.strip())
        with pytest.raises(ConfigError, match="still going"):
            open_tree(repo, "live")
        assert list(live.directory.parent.iterdir()) == [live.directory]
