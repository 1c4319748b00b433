"""The optional stations. Each is imported only by a run that uses it."""
