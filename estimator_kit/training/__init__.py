"""Runs a Job: picks this process's task and mode, and reports the result.

In reading order:

- `dispatch` is the way in. It finds out which task of which cluster this process is.
- `setup` joins the job to its devices, and makes the checks that can come first.
- `modes` trains, evaluates or exports, on a single machine or as the chief.
- `loop` is the training loop, and `evaluation` scores checkpoints.
- `session` takes the steps for both.
- `conclusion` exports at the end, and writes the `result`.
- `cluster_tasks` and `pod_tasks` are what the other processes of a cluster or a pod do.
- `first_nan` is the work behind `--debug`.
"""
