"""Our own versions of a few `tf.contrib` names, which serve without `install-contrib`.

Each file is named for its family: `data`, `distribute`, `layers`, `learn`, `lookup`, `rnn` and
`training`. `hparams` is a part of the family `training`, and `optimizers` is `opt`.

Add nothing here: the originals are the answer to a missing name.
"""
