"""Runs a project that was written for Python 2, by converting its files as they are imported.

In reading order:

- `choice` says whether this process was asked to, and `restart` starts it anew where it must.
- `loading` tells the project's files from others, and sends those to `conversion`.
- `conversion` takes a file through two stages. `syntax` gives text that Python 3 parses, line for
  line. Then `expressions`, `statements` and `imports` change its tree, so that it means what it
  meant. They share the `file_facts`.
- `runtime` has the functions that converted code calls.
- `introspection` shows the converted code to `inspect` and AutoGraph.
- `advice` names the cure for an error that comes of the two Pythons' differences.
"""
