"""The rewrites that follow from knowing which unknown sizes are equal.

- `symbols` works that out.
- `single_values` looks up a feature column's ids without sparse tensors.
- `idle_ops` drops the reshapes and sums that do nothing.
"""
