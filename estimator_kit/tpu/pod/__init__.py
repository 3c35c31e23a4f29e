"""Joins several hosts into one `pjrt://` TPU, and keeps them in step.

In reading order:

- `joining` finds the other hosts, connects to them and starts JAX.
- `links` is one such connection.
- `pod` exchanges values over the links, and ends all hosts together.
"""
