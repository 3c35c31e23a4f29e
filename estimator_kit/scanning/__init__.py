"""The work behind `scan`: tells what in legacy code will break, without running it.

In reading order:

- `report` runs the whole scan, and prints its `findings`.
- `sources` finds and parses Python files and notebooks. `python2` helps it with Python 2's syntax.
- `uses` lists the imported `names` that one file uses. `guards` tells whether the code is prepared
  for one to be missing.
- `project` follows those names through the scanned files' imports of each other.
- `probe` asks this installation whether each name resolves.
- `rules` turns the answers into findings. `changes` lists the names that now behave otherwise.
"""
