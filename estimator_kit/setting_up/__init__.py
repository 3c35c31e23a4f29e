"""The work behind `setup`: makes a virtual environment in which a legacy project runs.

In reading order:

- `declarations` reads what the project asks for, and `imports` what its code imports.
- `needs` makes one list of both, with the tables in `known` and `import_names`.
- `own_copy` tells what this copy of estimator-kit needs, and which TensorFlow it has.
- `resolving` chooses a release of each package, by asking `solver`, which runs `uv`.
- `plan` writes the result for the user.
- `environment` installs the plan and writes its lock file. `packing` makes the wheels that stand
  for this copy and for the project.
- `trial` imports the project's libraries there, with the script `try_imports`, and proposes what
  to change for those that fail.
- `toml` reads that format.
"""
