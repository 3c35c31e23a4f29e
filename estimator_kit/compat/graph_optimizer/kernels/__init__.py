"""The rewrites that give each heavy op the kernel, or the form, that suits its shape.

In reading order:

- `onednn` builds an op with oneDNN's kernel, and `geometry` describes a convolution.
- `volumes`, `tiny_images`, `text_filters` and `fourier` change the form of some convolutions.
- `convolutions`, `max_pools` and `plain_swaps` choose between oneDNN and Eigen.
- `reversals` reverses sequences with `gather`.
"""
