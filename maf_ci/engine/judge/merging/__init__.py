"""Judges a merge of the base: whether one is needed, and whether it keeps the work and the tests of both sides."""
