"""What all sources share.

In reading order:

- `settings` checks the keywords of `open_source`.
- `formats` has `Format`, which a kind of file declares to be recognized and opened.
- `data_source` has `Source`, which the pipeline draws from. `indexed` has the subclass for
  examples that are fetched by number, and `stores` keeps its rows outside the graph.
- `fitted_state` is what a run keeps of its training data, in `data.json`.
- `findings` counts bad records and cut sequences, and notes the extreme labels.

Tools for writing a source:

- `selection` chooses the label, the weight and the features by name.
- `sequences` pads values to one length.
- `vocabulary` counts values, and `hashing` looks them up alike in NumPy and in a graph.
- `session` runs graph code outside any Estimator.
- `batch_memory` refuses a batch that has no room.
"""
