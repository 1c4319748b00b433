"""Works out how a repository installs and checks itself, without running any of its code."""
