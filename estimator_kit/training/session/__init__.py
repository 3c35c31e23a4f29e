"""Runs a graph's steps in a session, for training and evaluation alike.

In reading order:

- `stepper` opens the session, and takes each step in the fastest way that the hooks allow.
- `orders` has the other hosts of a `pjrt://` pod take the same steps.
"""
