"""Tells which kinds of op only a TPU has. Imports no TensorFlow."""

COLLECTIVES = ("CrossReplicaSum", "AllToAll", "CollectivePermute")


def belongs_to_tpu(op: str) -> bool:
    """Returns whether an op of this type runs only on a TPU, or only talks to one."""
    return op in COLLECTIVES or "TPU" in op or op.startswith(("Infeed", "Outfeed", "XlaReplicaId"))
