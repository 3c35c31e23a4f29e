"""Works out which lines of a project would run.

In reading order:

- `locating` finds the project's file that an import means.
- `values` evaluates tests of versions, and of what is installed.
- `guards` recognizes the tests and handlers by which code prepares for a missing name.
- `branches` walks one file, and passes over the branches that those tests rule out.
- `reaching` follows imports and calls from an entry point.
"""
