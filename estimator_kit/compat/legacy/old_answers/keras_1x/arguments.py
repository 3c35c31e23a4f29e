"""Gives arguments the order, the keywords and the defaults that they had."""

from typing import Any

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import restores
from estimator_kit.compat.legacy.old_answers.signatures import OldArguments


def _change(target: str, **differences: Any) -> None:
    """Declares the `OldArguments` of a target in Keras's source. A class is its constructor."""
    is_a_class = target.rpartition(":")[2].rpartition(".")[2][0].isupper()
    old = OldArguments(**differences)
    restores(f"{target}.__init__" if is_a_class else target, f"In 1.15, {old.reason}")(old)


for _name in ("conv1d:Conv1D", "conv2d:Conv2D", "conv3d:Conv3D"):
    _change(f"layers.convolutional.{_name}", without="groups")
for _name in ("conv3d_transpose:Conv3DTranspose", "depthwise_conv2d:DepthwiseConv2D"):
    _change(f"layers.convolutional.{_name}", without="dilation_rate")
for _name in ("gru_v1:GRU", "gru_v1:GRUCell", "lstm_v1:LSTM", "lstm_v1:LSTMCell"):
    _change(
        f"layers.rnn.{_name}",
        after="recurrent_dropout implementation",
        defaults={"implementation": 1},
    )
_change("layers.rnn.conv_lstm2d:ConvLSTM2D", without="return_state")
_change(
    "layers.normalization.layer_normalization:LayerNormalization",
    after="gamma_constraint trainable name",
)
_change("losses:BinaryCrossentropy", without="axis")
_change("losses:CategoricalCrossentropy", without="axis")
_change("losses:SparseCategoricalCrossentropy", without="ignore_class")
_change("losses:KLDivergence", defaults={"name": "kullback_leibler_divergence"})
_change("losses:LogCosh", defaults={"name": "logcosh"})
_change("metrics.probabilistic_metrics:SparseCategoricalCrossentropy", without="ignore_class")
_change("metrics.confusion_metrics:SensitivityAtSpecificity", without="class_id")
_change("metrics.confusion_metrics:SpecificityAtSensitivity", without="class_id")
_change("optimizers.schedules.learning_rate_schedule:NoisyLinearCosineDecay", without="seed")
_change("premade_models.linear:LinearModel", defaults={"kernel_initializer": "glorot_uniform"})
_change("preprocessing.text:one_hot,text_to_word_sequence", keywords={"text": "input_text"})
_change("preprocessing.image:ImageDataGenerator.flow", without="ignore_class_split")
_change("utils.data_utils:GeneratorEnqueuer", keywords={"sequence": "generator"})
_change("utils.vis_utils:plot_model,model_to_dot", without="show_dtype")
_change("preprocessing.image:DirectoryIterator", without="keep_aspect_ratio")
_change("preprocessing.image:NumpyArrayIterator", without="ignore_class_split")
_change("preprocessing.text:Tokenizer", after="oov_token document_count")
_change("preprocessing.image:ImageDataGenerator", without="interpolation_order")
for _name in ("engine.training:Model.save", "saving.saving_api:save_model"):
    _change(_name, after="overwrite include_optimizer save_format signatures")
