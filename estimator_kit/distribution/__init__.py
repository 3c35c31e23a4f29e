"""More than one device or machine: the strategy, and how the tasks of a cluster keep in step.

In reading order:

- `layout` chooses the strategy, and starts this task's server.
- `cluster_state` is the table on the chief's server in which the tasks leave notes.
- `peer` polls that table in a thread, for every task.
- `chief` is the chief's kind of peer, and `member` that of the others.
"""
