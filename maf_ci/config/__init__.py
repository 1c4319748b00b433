"""Settings, roles and harnesses, read from `.maf/`."""
