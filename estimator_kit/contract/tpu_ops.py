"""Tells which kinds of op only a TPU has. Imports no TensorFlow."""

COLLECTIVES = ("CrossReplicaSum", "AllToAll", "CollectivePermute")


def belongs_to_tpu(op: str) -> bool:
    return op in COLLECTIVES or "TPU" in op or op.startswith(("Infeed", "Outfeed", "XlaReplicaId"))
