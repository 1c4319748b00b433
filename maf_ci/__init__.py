"""A pull-request agent whose fixes can be checked instead of trusted."""

__version__ = "0.1.0"
