"""Lowers one step of a TPU program to XLA, for `check` and for PJRT alike."""
