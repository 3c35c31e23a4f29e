"""The old answers of the functions from tensors to tensors, each declared to `namespace`.

- `arithmetic`, `arrays`, `linear_algebra`, `networks`, `images` and `boxes` have those subjects.
- `arguments` has old orders and keywords, and `op_names` the names of results.
- `dtypes` stands in for the kernels that are gone, and `gradients` has the old derivatives.
"""
