"""Joins several hosts into one `pjrt://` TPU, and keeps them in step."""
