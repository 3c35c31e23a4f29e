"""The TPU program inside a graph, and the back ends that run it."""
