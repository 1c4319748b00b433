"""The ways in which a change can turn a check green without fixing anything."""
