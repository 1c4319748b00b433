"""A GitHub on loopback, with a real bare repository, as strict as the real one."""
