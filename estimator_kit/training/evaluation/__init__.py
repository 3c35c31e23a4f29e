"""Evaluates checkpoints, remembers their scores and chooses among them."""
