"""Reads which packages a project says that it needs. Runs none of its files.

In reading order:

- `search` chooses the files, and has each one read into the `Declarations` of `found`.
- `requirement_files` reads pip's files and conda's.
- `manifests` reads `pyproject.toml`, `setup.cfg`, `setup.py` and `Pipfile`.
- `setup_script` works out the arguments of `setup()` from the script's syntax tree.
"""
