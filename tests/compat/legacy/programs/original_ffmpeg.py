"""Cases for `tf.contrib.ffmpeg`, on files that every ffmpeg reads alike. This is 1.x code."""

import tensorflow as tf
from recording import case, constant, main, run
from tensorflow.contrib import ffmpeg


@case
def sound():
    wav = ffmpeg.encode_audio(constant(8, 2), "wav", 8000)
    stereo, unreadable = (ffmpeg.decode_audio(each, "WAV", 8000, 2) for each in (wav, b"noise"))
    slower = ffmpeg.decode_audio(ffmpeg.encode_audio(constant(800, 2), "wav", 8000), "wav", 4000, 1)
    return (
        run([stereo, tf.shape(slower)]),
        stereo.shape.as_list(),
        tf.Session().run(unreadable).shape,
    )


if __name__ == "__main__":
    main(__name__)
