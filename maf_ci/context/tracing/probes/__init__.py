"""Copied into the sandbox, and run by the project's own Python, Node or shell."""
