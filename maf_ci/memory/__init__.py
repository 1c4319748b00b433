"""What maf remembers of earlier runs."""
