"""Built-in networks."""

from model_fns.networks.cnns import fashion_cnn, template_cnn
from model_fns.networks.mlp import mlp

__all__ = ["fashion_cnn", "mlp", "template_cnn"]
