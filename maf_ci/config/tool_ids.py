"""The built-in tools' ids, by what they can do. Roles and rules name them.

A new tool goes into `READ_TOOLS`, `FILE_WRITERS` or `_OTHER_TOOLS`. Config lies below the tools, so it cannot ask them.
"""

# `lcm` is lossless context management: the tool brings back messages that were summarised.
READ_TOOLS = ("fs.read", "fs.list", "fs.stat", "grep", "git.status", "git.diff", "git.log", "lcm.expand")
FILE_WRITERS = ("fs.edit", "fs.write", "patch.apply", "fs.delete", "git.reset")
SHELL = "shell.run"
_OTHER_TOOLS = ("git.add", "git.commit", "test.run", "generate.run", SHELL)
FINISH = "task.finish"
"""Every role may call it, since it does only what a reply with no call does."""
BUILTIN_TOOLS = (*READ_TOOLS, *FILE_WRITERS, *_OTHER_TOOLS, FINISH)

REVEAL_NO_CONTENT = (
    *("fs.list", "fs.stat", "git.status", "git.log", "lcm.expand"),
    *("fs.write", "fs.delete", "git.reset", "git.add", "git.commit", "test.run", "generate.run"),
)
"""They tell nothing of what is in the files that they name. A rule on `fs.read` binds every other tool."""
