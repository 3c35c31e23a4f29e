"""Heads: what a network's outputs mean."""
