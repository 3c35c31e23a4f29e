"""Builds model_fns that obey a TPU's rules."""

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
    "make_spec",
    "model_fn_builder",
    "networks",
    "optimizers",
    "schedules",
]
