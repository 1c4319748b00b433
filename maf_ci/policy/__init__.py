"""The rules that decide each tool call and each changed file."""
