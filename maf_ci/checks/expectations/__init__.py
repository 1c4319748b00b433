"""Reads what a change does to the tests: which it adds, alters, moves or removes. It runs no code."""
