"""The fusion of element-wise ops.

- `element_wise` is the rewrite, which says what can be fused and when that pays.
- `clusters` groups those ops.
- `small_powers` takes away an op that XLA is slow at.
"""
