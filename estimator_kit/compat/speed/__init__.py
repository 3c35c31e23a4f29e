"""The fast path, which takes a training step quickly for a script and for the train command.

In reading order:

- `fast_estimators` brings it to a stock Estimator. The driver calls the next one directly.
- `stepping` chooses a session's threads, and prepares its runs through `sessions`.
- `step_cost` tells whether a step is small enough for one thread, and `step_order` whether one
  thread would change its result.
- `iterators` gives input pipelines their own threads, and `direct_reads` spares a small step the
  wait for a helper thread. `sure_values` tells it when that is safe.
- `array_feeds` recognizes the queues of `numpy_input_fn` and `pandas_input_fn`.
- `python_values` speeds up generators, `py_func` and feeds.
- `kept_sessions` lets the next call use a session again, if `fingerprints` finds its graph equal
  and the graph has no `lasting_state`.
- `machine` sets up the process for large steps.
- `graph_text` writes `graph.pbtxt` quickly.
- `loading` shortens the import of TensorFlow, and so the wait for the first step.
"""
