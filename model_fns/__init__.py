"""Builds model_fns that obey a TPU's rules."""

from estimator_kit.installation import install as _install

_install()

from model_fns import networks, optimizers  # noqa: E402
from model_fns.builder import model_fn_builder  # noqa: E402
from model_fns.heads.classification import Classification  # noqa: E402
from model_fns.replicas import cross_shard  # noqa: E402
from model_fns.spec import make_spec  # noqa: E402

__all__ = [
    "Classification",
    "cross_shard",
    "make_spec",
    "model_fn_builder",
    "networks",
    "optimizers",
]
