"""Built-in networks."""

from model_fns.networks.cnns import fashion_cnn, template_cnn
from model_fns.networks.enet import enet
from model_fns.networks.inception import inception_v3
from model_fns.networks.mlp import mlp
from model_fns.networks.resnet import resnet18, resnet50
from model_fns.networks.text.bert import bert
from model_fns.networks.text.cnn import text_cnn
from model_fns.networks.transformer import transformer_lm
from model_fns.networks.wide_deep import wide_deep

__all__ = [
    "bert",
    "enet",
    "fashion_cnn",
    "inception_v3",
    "mlp",
    "resnet18",
    "resnet50",
    "template_cnn",
    "text_cnn",
    "transformer_lm",
    "wide_deep",
]
