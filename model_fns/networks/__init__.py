"""Built-in networks."""

from model_fns.networks.cnns import fashion_cnn, template_cnn

__all__ = ["fashion_cnn", "template_cnn"]
