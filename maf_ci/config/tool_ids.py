"""The built-in tools' ids, by what they can do. Roles and rules name them."""

CONTENT_READERS = ("fs.read", "grep", "git.diff")
READ_TOOLS = ("fs.read", "fs.list", "fs.stat", "grep", "git.status", "git.diff", "git.log", "lcm.expand")
FILE_WRITERS = ("fs.edit", "fs.write", "patch.apply", "fs.delete", "git.reset")
BUILTIN_TOOLS = (*READ_TOOLS, *FILE_WRITERS, "git.add", "git.commit", "test.run", "generate.run")
