"""Measures a SavedModel as a server would use it.

In reading order:

- `serving` loads it, and notes its signatures, assets and answers.
- `requests` makes up requests that fit a signature, and `request_files` reads the user's.
- `op_lists` tells whether a runtime that is no longer there had all its ops.
"""
