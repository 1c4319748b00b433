"""What a role can call."""
