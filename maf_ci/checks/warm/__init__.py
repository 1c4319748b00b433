"""Reuses what `setup` downloaded and installed, from one local run to the next."""
