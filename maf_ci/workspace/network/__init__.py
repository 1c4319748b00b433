"""Closing the network to a command, but for loopback and the hosts that are allowed.

A network namespace alone would cut checks off from a database on the host's loopback, and a container cannot make one.
Landlock's port rules cannot tell hosts apart. So on Linux a seccomp filter hands a command's socket calls to maf.
"""
