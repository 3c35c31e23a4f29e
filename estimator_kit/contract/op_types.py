"""Sorts TensorFlow's op types into the classes that several graph analyses need.

Each tuple lists whole names, unless it is called `*_PREFIXES` or `*_WORDS`. A word may stand
anywhere in a name: see `has_word`. Imports no TensorFlow.
"""

from collections.abc import Iterable

COLLECTIVES = ("CrossReplicaSum", "AllToAll", "CollectivePermute")
"""These pass values between a TPU's replicas."""
REPLICA_DEPENDENT = (*COLLECTIVES, "XlaReplicaId")
"""Their result may depend on which replica runs them, whatever their inputs."""

INWARD_RELAYS = ("Identity", "Enter", "Switch")
"""These pass their first input on unchanged, perhaps into a v1 loop or branch."""
OUTWARD_RELAYS = ("Merge", "Exit", "NextIteration")
"""These pass a value out of a v1 branch or loop, or on to the loop's next iteration."""
RELAYS = (*INWARD_RELAYS, *OUTWARD_RELAYS, "IdentityN")

CHECKS = ("Assert", "CheckNumerics")
"""These only check values. XLA drops them."""

ELEMENT_WISE = frozenset((
    "Abs", "Add", "AddN", "AddV2", "BiasAdd", "Cast", "Elu", "EluGrad", "Equal", "Erf", "Exp",
    "Floor", "Greater", "GreaterEqual", "LeakyRelu", "LeakyReluGrad", "Less", "LessEqual", "Log",
    "Log1p", "LogicalAnd", "LogicalNot", "LogicalOr", "Maximum", "Minimum", "Mul", "Neg", "Pow",
    "NotEqual",
    "RealDiv", "Reciprocal", "Relu", "Relu6", "Relu6Grad", "ReluGrad", "Rsqrt", "RsqrtGrad",
    "Select", "SelectV2", "Sigmoid", "SigmoidGrad", "Sign", "Sqrt", "SqrtGrad", "Square",
    "SquaredDifference", "Sub", "Tanh", "TanhGrad",
))  # fmt: skip
"""Each value of the result follows from the inputs' values in the same place."""

VARIABLES = ("VariableV2", "VarHandleOp")
"""A reference variable, and a resource variable."""
METADATA_READS = ("VariableShape", "VarIsInitializedOp")
"""These ask about a resource variable without reading its value."""
COMMON_READS = ("ReadVariableOp", "ResourceGather", *METADATA_READS)
READS = (*COMMON_READS, "ResourceGatherNd")
"""These take a resource variable and leave it unchanged."""
WRITE_PREFIXES = (
    "AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp", "ResourceApply",
    "ResourceSparseApply", "ResourceScatter", "ResourceStridedSliceAssign",
)  # fmt: skip
"""These are sure to change a resource variable."""
STATE_CHANGE_WORDS = ("Assign", "Apply", "Scatter", "CountUpTo", "Insert", "Write")
"""These may change state of any kind: a variable, a table or a file. It errs towards too many."""


def belongs_to_tpu(op: str) -> bool:
    """Returns whether only a TPU, or its host, has ops of this type."""
    return op in COLLECTIVES or "TPU" in op or op.startswith(("Infeed", "Outfeed", "XlaReplicaId"))


def has_word(op: str, words: Iterable[str]) -> bool:
    """Returns whether any of the words is part of the type's name."""
    return any(word in op for word in words)
