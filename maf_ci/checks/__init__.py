"""The repository's own checks: detecting, running and reading them."""
