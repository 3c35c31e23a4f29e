"""Cuts the TPU program out of a graph, and runs it on one of two back ends.

The program is the part of the graph that `tpu.replicate` marked for the TPU, and a launch is one
run of it. The rest of the graph is the host's. In reading order:

- `nodes` edits a graph that is held as a dict of NodeDefs, and `library` its functions.
- `inline` flattens functions into control flow v1, and `program` then splits off the programs.
- `control_flow`, `constant_folding` and `sharing` analyse a program: its loops and branches, its
  constants, and what may differ between its replicas.
- `races` orders its reads before its writes, and `partitions` undoes model parallelism.
- `inference` does the same work for an export that calls a TPU.
- `host` runs the host's part for both back ends, and `embeddings` its TPU embeddings.
- `virtual` is the back end that runs the program with TensorFlow.
- `xla` lowers the program's step, `pjrt` is the back end that runs it, and `pod` joins its hosts.
"""
