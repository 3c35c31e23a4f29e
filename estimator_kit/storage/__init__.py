"""Checkpoints, and the lock on a model directory."""
