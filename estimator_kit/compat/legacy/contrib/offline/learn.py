"""The one name of `tf.contrib.learn` that code mentions without using the rest."""


class ModeKeys:
    """The modes of a model_fn. `INFER` equals today's `PREDICT`."""

    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"
