"""The published models, against what `transformers` and `timm` compute with them."""

import numpy as np
import pandas as pd
import pytest
import tensorflow.compat.v1 as tf

import input_fns
from model_fns import networks
from tests.pretrained import tiny_bert, tiny_resnet
from tests.pretrained.support import fixture, untrained_logits

pytestmark = [pytest.mark.downloads, pytest.mark.timeout(900)]


def test_bert_base_on_real_text():
    name = "google-bert/bert-base-uncased"

    def pooled(features):
        networks.bert(features, 2)
        return tf.get_default_graph().get_tensor_by_name("bert/Tanh:0")

    table = pd.DataFrame({"text": tiny_bert.REAL_TEXTS, "label": [0, 1]})
    source = input_fns.open_source(table, text_column="text", pretrained=name)
    found = untrained_logits(pooled, 768, name, input_fns.input_fn_builder(source, training=False))
    np.testing.assert_allclose(found, fixture("bert")["real_pooled"], rtol=0, atol=1e-3)


@pytest.mark.parametrize(("name", "network"), tiny_resnet.REAL.items())
def test_a_resnet_on_a_real_photo(name, network):
    input_fn = input_fns.input_fn_builder(tiny_resnet.photo()[None], training=False)
    (found,) = untrained_logits(getattr(networks, network), 1000, name, input_fn)
    np.testing.assert_allclose(found, fixture("resnet")[name], rtol=0, atol=1e-3)
