"""Builds model_fns that obey a TPU's rules.

In reading order:

- `builder` joins a network, a head and an optimizer into a model_fn.
- `networks` compute outputs from features, and `forward` runs one in the chosen precision.
- `heads` turn outputs into predictions, losses and metrics. `objective` combines the heads of
  several labels, and `weighting` says how much each loss counts.
- `training` builds the training step, and `microbatches` splits its batch.
- `optimizers` and `schedules` make the update. `sparse` keeps it to the used rows of embeddings.
- `evaluation` adds up the metrics and the loss over all batches.
- `spec` returns the kind of spec that the device needs, and `scalar_log` logs its scalars.
- `replicas` holds what differs with the number of replicas, and `guards` checks values in a step.
- `shapes` handles the sizes that are unknown without a TPU.
"""

from estimator_kit.installation import install as _install

_install()

from model_fns import networks, optimizers, schedules  # noqa: E402
from model_fns.builder import model_fn_builder  # noqa: E402
from model_fns.heads.base import Head  # noqa: E402
from model_fns.heads.binary import Binary, MultiLabel  # noqa: E402
from model_fns.heads.classification import Classification  # noqa: E402
from model_fns.heads.regression import Regression  # noqa: E402
from model_fns.heads.segmentation import Segmentation  # noqa: E402
from model_fns.heads.tokens import TokenSequence  # noqa: E402
from model_fns.networks.canned import input_layer  # noqa: E402
from model_fns.networks.stages import Stages  # noqa: E402
from model_fns.replicas import cross_shard, gather_over_replicas  # noqa: E402
from model_fns.sparse.embeddings import embed  # noqa: E402
from model_fns.spec import make_spec  # noqa: E402

__all__ = [
    "Binary",
    "Classification",
    "Head",
    "MultiLabel",
    "Regression",
    "Segmentation",
    "Stages",
    "TokenSequence",
    "cross_shard",
    "embed",
    "gather_over_replicas",
    "input_layer",
    "make_spec",
    "model_fn_builder",
    "networks",
    "optimizers",
    "schedules",
]
