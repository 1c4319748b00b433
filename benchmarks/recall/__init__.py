"""What a whole fix costs in tokens and calls, and how often its first prompt holds the lines to change."""
