"""The names that still resolve, but behave differently. The docs' table is made from this one."""

import functools
import re
from collections.abc import Collection
from typing import NamedTuple


class Change(NamedTuple):
    """One difference in behaviour. Without `names`, it is only listed in the docs."""

    subject: str
    difference: str
    names: str = ""
    """A pattern for the end of the full names that it concerns."""
    keyword: str = ""
    """If given, it concerns only a call with this keyword."""


_ESTIMATOR = r"(Estimator|Classifier|Regressor)"

CHANGES = (
    Change("`warm_start_from`", "It is skipped when the model directory has a checkpoint, which "
           "would win anyway", _ESTIMATOR, "warm_start_from"),
    Change("`BestExporter`", "It exports at a run's first evaluation, where 1.15 might export "
           "nothing", "BestExporter"),
    Change("`CheckpointSaverHook`", "One of your own replaces TPUEstimator's, rather than running "
           "beside it", r"\.CheckpointSaverHook"),
    Change("`AsyncCheckpointSaverHook`", "From TensorFlow 2.16 on, it writes the same files, but "
           "training waits for it", "AsyncCheckpointSaverHook"),
    Change("`TrainSpec`", "It has a fourth field, `saving_listeners`"),
    Change("`SavedModelEstimator`", "It restores its weights rather than warm-starting them",
           "SavedModelEstimator"),
    Change("`model_to_estimator`", "A subclassed model needs `get_config`, and only the chief "
           "saves the first checkpoint", "model_to_estimator"),
    Change("`MultiLabelHead`", "It also predicts `classes`", "MultiLabelHead"),
    Change("`CrossShardOptimizer`", "A missing one is an error only with more than one replica"),
    Change("`remote_cluster`", "From TensorFlow 2.16 on, it is refused. Run the program on every "
           "task, with `TF_CONFIG`", "DistributeConfig", "remote_cluster"),
    Change("`LSTMBlockCell`, `GRUBlockCell`", "They have the same variables and values, without "
           "the fused kernels", "(LSTM|GRU)BlockCell(V2)?"),
    Change("`CudnnLSTM` and its kin", "They need a GPU, and are not tested",
           r"cudnn_rnn\.Cudnn(LSTM|GRU|RNNRelu|RNNTanh)"),
    Change("`sparse_column_with_integerized_feature`", "Without `install-contrib`, an id out of "
           "range is an error instead of wrapping around", "with_integerized_feature"),
    Change("`AdamWOptimizer`, `MomentumWOptimizer`", "Weights decay after their gradients are "
           "computed. In 1.15 the order was left to chance", "(Adam|Momentum)WOptimizer"),
    Change("`tf.matmul`, `tf.nn.top_k`", "They have gained arguments, so give `name` by keyword"),
    Change("`tf.Tensor`", "Tensors are of a subclass, so use `isinstance` rather than "
           "`type(x) is`"),
    Change("Static shapes", "TensorFlow infers some sizes that 1.15 left unknown"),
    Change("Random numbers", "A seed repeats a run, but need not give 1.15's draws",
           r"^tensorflow\..*set_(random_)?seed"),
    Change("`tf_random_seed`", "A seed repeats a run, but need not give 1.15's draws", "RunConfig",
           "tf_random_seed"),
)  # fmt: skip


def touched_by(name: str, keywords: Collection[str]) -> list[Change]:
    """Returns the changes that concern a full dotted name, when called with these keywords."""
    return [x for x in _concerning(name) if not x.keyword or x.keyword in keywords]


@functools.cache
def _concerning(name: str) -> list[Change]:
    return [x for x in CHANGES if x.names and re.search(f"({x.names})$", name)]
