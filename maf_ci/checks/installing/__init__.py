"""Gets a run ready for its checks: `setup`, what to do when a guess fails, and the pinned tools."""
