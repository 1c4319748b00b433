"""First-prompt recall: how often the coder is shown the lines that the true fix changed."""
