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


_SEEDED = (
    "An op with a seed of its own draws as it did. Under `--tf1`, one with only the graph's seed "
    "does so while as many ops come before it as on 1.15. Convolution layers, dropout and "
    "`tf.data` now make fewer, so the draws after them are others"
)

CHANGES = (
    # What the old release left undefined, or to chance.
    Change("NaN, infinity and poles", "Kernels treat these in their own way, as where `maximum` "
           "meets a NaN. Some results and gradients that were NaN are now finite"),
    Change("Ties", "Equal scores may come in another order, as in non-max suppression, beam search "
           "and `top_k(sorted=False)`. An eigenvector may have another sign",
           r"\.(combined_)?non_max_suppression\w*"),
    Change("Rounding and overflow", "Kernels may round the last digit otherwise. Sums of 8-bit "
           "integers no longer wrap inside `reduce_mean`. A few 16-bit and complex kernels are "
           "gone"),
    Change("oneDNN", "With AVX-512, TensorFlow uses oneDNN's kernels. They round quantized pools "
           "otherwise, and max pooling may end the process on an empty batch. "
           "`TF_ENABLE_ONEDNN_OPTS=0` turns them off"),
    Change("Arguments without a meaning", "Some are now errors, such as complex pictures, a float "
           "`out_type`, and empty tensors in `repeat` and fractional pooling. Non-max "
           "suppression no longer repeats a box without an area"),
    Change("`AsyncCheckpointSaverHook`", "From TensorFlow 2.16 on, training waits for each save. "
           "Which step's weights it caught, and which saves it skipped, was left to chance",
           "AsyncCheckpointSaverHook"),
    Change("`AdamWOptimizer`, `MomentumWOptimizer`", "Weights decay after their gradients are "
           "computed. In 1.15 the order was left to chance", "(Adam|Momentum)WOptimizer"),
    Change("Random numbers", _SEEDED, r"^tensorflow\..*set_(random_)?seed"),
    Change("`tf_random_seed`", "It is the graph's seed, so it repeats a run but need not give the "
           "old draws", "RunConfig", "tf_random_seed"),
    # What is not restored.
    Change("`shuffle` right before `repeat`", "1.15 fused them in a kernel that is gone, so a seed "
           "gives another order. A `shuffle` alone keeps its order, except in later eager loops "
           "over a Dataset that uses a variable or a table",
           "shuffle_and_repeat|make_csv_dataset|make_batched_features_dataset"),
    Change("`BestExporter`", "It exports at a run's first evaluation, where 1.15 might export "
           "nothing and so lose the model", "BestExporter"),
    Change("`predict` under a `GradientTape`", "It can fail, as it could not in 2.2. Call the "
           "model"),
    Change("Variables in `Dataset.map`", "`get_variable` cannot make one there. Make it before"),
    Change("`tf.experimental.numpy`", "A few functions follow today's NumPy for zeros and unusual "
           "dtypes", r"experimental\.numpy\.(angle|fabs|hypot|isinf|logspace|sign|signbit)"),
    Change("`CudnnLSTM` and its kin", "They need a GPU, and are not tested",
           r"cudnn_rnn\.Cudnn(LSTM|GRU|RNNRelu|RNNTanh)"),
    Change("Names that are gone", "`lite.experimental.nn`, "
           "`convert_all_kernels_in_model` and a few experimental names of 2.x raise an "
           "`AttributeError`"),
    # What only code that inspects TensorFlow can see.
    Change("`tf.Tensor`", "Tensors are of a subclass, so use `isinstance` rather than "
           "`type(x) is`"),
    Change("Static shapes", "TensorFlow infers some sizes that it left unknown, and a few fewer "
           "for ragged tensors and Kronecker products. Under `--tf1` an unknown size equals no "
           "other, even in two slices of one shape, and `einsum` broadcasts only a known 1"),
    Change("Op names", "An op that you did not name may have another name"),
    Change("Signatures", "`inspect` may show today's where the old call works. Some experimental "
           "functions of 2.x, and constructors that TensorFlow calls itself, take today's "
           "arguments"),
    Change("Errors and printed forms", "Some calls that raised now work, as `gfile.glob` does in a "
           "missing folder, or raise another error. Messages and printed protos differ"),
    Change("Inner workings", "A few helper objects have another class, attribute or list of "
           "variables, such as templates, random generators and the default replica context"),
)  # fmt: skip


def touched_by(name: str, keywords: Collection[str]) -> list[Change]:
    """Returns the changes that concern a full dotted name, when called with these keywords."""
    return [x for x in _concerning(name) if not x.keyword or x.keyword in keywords]


@functools.cache
def _concerning(name: str) -> list[Change]:
    return [x for x in CHANGES if x.names and re.search(f"({x.names})$", name)]
