"""What a role sees."""
