"""`tf.contrib.learn`."""


class ModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"
