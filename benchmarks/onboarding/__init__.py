"""How maf starts on repositories that it has never seen, and how soon it starts on them again."""
