"""Ends a run in good order when it is signalled, hangs or loses its TPU.

In reading order:

- `watchdog` cancels a session that makes no progress.
- `signals` holds SIGTERM and Ctrl-C back until the work is saved.
- `retries` starts again when the TPU was unavailable.
"""
