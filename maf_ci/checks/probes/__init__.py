"""Code that runs inside the repository's own interpreters. It needs only their standard library."""
