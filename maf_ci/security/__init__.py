"""Redaction and the deterministic scanners."""
