"""Our own versions of a few `tf.contrib` names, which serve without `install-contrib`.

Add nothing here: the originals are the answer to a missing name.
"""
