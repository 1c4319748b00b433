"""Runs failing tests again, to see which lines each one runs."""
