"""Makes a copy of a side's code that Python 2.7 can run, so that each piece is written once.

It handles what `compat.compare` and `compat.guard` use, and is no general converter.

In reading order:

- `copying` writes the copy, and says how to start it.
- `statements` and `expressions` turn newer syntax into 2.7's.
- `names` sends what 2.7's library lacks, or does in another way, to `compat.python27`.
- `templates` builds the new nodes for all three.
"""
