"""The built-in networks, and the calling of any network.

In reading order:

- `kinds` calls a network of any kind, with `stages` for a list and `jax_pair` for JAX.
- `inputs` brings features to floats and images, and `columns` sorts a table's into numbers and ids.
- `mlp` and `wide_deep` take tables, and `canned` has their layers for feature columns.
- `cnns`, `resnet` and `inception` classify images, and `enet` segments them.
- `transformer` is a language model, and `text` has the networks for a tokenized text column.
- `pretrained` gives a network its pretrained model's config and weights.
"""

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
