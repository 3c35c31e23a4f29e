"""The back end of `virtual://N`, which rewrites a TPU graph into one that plain TensorFlow runs.

In reading order:

- `backend` is what an address resolves to, and `executor` serves one session.
- `replicas` writes out a copy of the program for each replica.
- `variables` gives the replicas their own variables, and `collectives` connects the copies.
"""
