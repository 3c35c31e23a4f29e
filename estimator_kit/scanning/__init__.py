"""The work behind `scan`: tells what in legacy code will break, without running it.

In reading order:

- `report` prints the `findings`, less those that a `baseline` accepts. `survey` runs the steps.
- `sources` finds and parses Python files and notebooks. `python2` finds what only Python 2 ran.
- `uses` lists the imported `names` that one file uses, in the branches that `flow` says can run.
- `project` follows those names through the project's files' imports of each other.
- `probe` asks this installation whether each name resolves. `lookup` is its children's work.
- `rules` turns the answers into findings, and `explanations` words them. `changes` lists the names
  that now behave otherwise.
- `grading` makes a note of each blocker that the program does not reach, or is prepared for.
- `commands` works out how to set the code up and run it.
"""
