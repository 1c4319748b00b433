"""Signing and verifying runs."""
