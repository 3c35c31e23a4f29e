"""The rewrites of an optimizer's update.

- `sparse_adam` has Adam pass over an embedding table only once.
- `distinct_rows` drops the search for repeated rows where there can be none.
"""
