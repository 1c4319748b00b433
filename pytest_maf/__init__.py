"""The pytest plugin for golden cases."""
