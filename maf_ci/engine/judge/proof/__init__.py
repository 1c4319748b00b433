"""Judges commits that maf did not write. Beyond the checks on the base and the head, only what is in doubt runs."""
