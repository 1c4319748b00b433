"""The `maf` command."""
