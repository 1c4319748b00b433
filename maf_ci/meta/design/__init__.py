"""The architect, the synthesizer and the solution designer: agents whose work is a proposal in files."""
