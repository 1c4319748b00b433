"""Golden cases: corpus, verifiers, runner, comparison and mining."""
