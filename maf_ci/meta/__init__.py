"""Agents that work on maf itself. The serving path never imports them."""
