"""The vocabulary of a run: models, events and their log, errors and Protocols."""
