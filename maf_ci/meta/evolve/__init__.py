"""Offline evolution of a harness: a model proposes, and the goldens decide. No run ever imports this."""
