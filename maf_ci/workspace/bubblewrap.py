"""Confinement by Linux namespaces, through bubblewrap."""

import os
import shutil
import stat
from dataclasses import replace
from pathlib import Path

from maf_ci.core.events import Isolation
from maf_ci.workspace.landlock import without_abstract_sockets
from maf_ci.workspace.process import Job
from maf_ci.workspace.view import View

# Each command gets empty ones of its own, for suites that name them outright.
_FRESH = (Path("/tmp"), Path("/var/tmp"))


class Bubblewrap:
    def __init__(self) -> None:
        self.program = shutil.which("bwrap")
        self.available = self.program is not None
        self.user = None
        self.isolation = Isolation(mechanism="bubblewrap", filesystem=True, processes=True, network="deny")

    def confine(self, job: Job, view: View, network: bool) -> Job:
        argv = [str(self.program), "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        argv += ["--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--unshare-uts"]
        argv += [] if network else ["--unshare-net"]
        argv += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        masks = []
        for path, access in view.boundaries():
            if access != "hidden":
                argv += ["--bind-try" if access == "write" else "--ro-bind-try", str(path), str(path)]
            elif os.path.isdir(path):
                argv += ["--tmpfs", str(path)]
                masks.append(path)
            elif os.path.exists(path):
                argv += ["--ro-bind", str(view.blank), str(path)]
        made: list[Path] = []
        for link, target in sorted(view.links.items()):
            occupied = any(path.is_relative_to(link) for path in view.rules)
            if view.access(link) == "hidden" and not occupied and not any(map(link.is_relative_to, made)):
                argv += ["--symlink", str(target), str(link)]
                made.append(link)
        argv += [part for path in masks if path not in _FRESH for part in ("--remount-ro", str(path))]
        # bwrap starts unconfined, so it must load no library that was meant for the command.
        env = {name: value for name, value in job.env.items() if not name.startswith("LD_")}
        argv += [part for name in job.env.keys() - env.keys() for part in ("--setenv", name, job.env[name])]
        job = replace(job, argv=[*argv, "--chdir", job.cwd, "--", *job.argv], cwd="/", env=env)
        # Those sockets belong to the network namespace. Landlock would strip a set-uid bwrap of its privilege.
        return job if os.stat(argv[0]).st_mode & stat.S_ISUID else without_abstract_sockets(job)
