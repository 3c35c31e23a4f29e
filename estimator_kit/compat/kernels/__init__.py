"""The C++ kernels of `tf.contrib` that real code needs, written again from ordinary ops."""
