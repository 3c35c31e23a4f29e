"""The rewrites of an optimizer's update.

- `reads_first` keeps an update from overtaking a gradient that reads the old weights.
- `sparse_adam` has Adam pass over an embedding table only once.
- `written_adam` has an Adam that is written out in single ops change its variables in place.
- `adam_op` builds the op that those two end in.
- `distinct_rows` drops the search for repeated rows where there can be none.
"""
