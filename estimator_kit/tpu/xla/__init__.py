"""Lowers one step of a TPU program to XLA, for `check` and for `pjrt://` alike.

From a graph to HLO, with TensorFlow:

- `requirements` says whether JAX and TensorFlow are new enough.
- `parts` takes the graph apart, and `step` cuts one replica's step out of TPUEstimator's loop.
- `lowering` turns that into HLO. `rewrites` first replaces what XLA cannot take, `variables` finds
  what the step writes, and `functions` writes it as FunctionDefs.
- `computation` is the result.

From HLO to a program for all devices, with JAX:

- `loop` builds the program that takes several steps, and `stablehlo` puts the HLO into it.
- `marker_functions` supplies the work that TensorFlow could only mark.
- `gspmd` lets it have sizes that depend on the data.
- `compiler` compiles it for one of the `tpu_types` or `gpu_types`, in the process `worker`.
"""
