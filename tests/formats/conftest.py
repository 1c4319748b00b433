# The samples hold a corpus, which the pytest plugin would collect.
collect_ignore_glob = ["v*"]
