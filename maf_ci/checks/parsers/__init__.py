"""What tools print and report, as typed failures."""
