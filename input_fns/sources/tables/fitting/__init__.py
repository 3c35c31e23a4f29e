"""Learns a schema from the settings and the training table."""
