"""pytest without the plugins of maf's own environment, which take most of a tiny suite's time."""

QUICK_PYTEST = "python -m pytest -q -p no:hypothesispytest -p no:anyio -p no:xdist -p no:xdist.looponfail -p no:maf"
