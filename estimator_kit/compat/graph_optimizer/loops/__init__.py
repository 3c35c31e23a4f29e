"""The rewrite of a recurrent network's loops.

In reading order:

- `recurrent` is the rewrite.
- `frames` reads a v1 loop, and `recurrence` pairs it with the loops of its gradients.
- `products` finds the products that can leave the loop.
- `body` builds the loop's ops again, within the loop that `compiled_scan` makes.
"""
