"""The kernels of `tf.contrib.ffmpeg`. Those that decode run the program `ffmpeg`, as 1.15's did."""

import functools
import logging
import pathlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

_logger = logging.getLogger(__name__)
_AUDIO_FORMATS = ("mp3", "mp4", "ogg", "wav")
_LOUDEST = 32767


def decode_audio_v2(
    contents: Any,
    file_format: Any,
    samples_per_second: Any,
    channel_count: Any,
    stream: str | None = "",
    name: str | None = None,
) -> tf.Tensor:
    """Returns a file's sound as `[time, channel]`, or an empty matrix if the file is unreadable."""
    with tf.name_scope(name or "DecodeAudioV2"):
        inputs = [tf.convert_to_tensor(each, tf.string) for each in (contents, file_format)]
        inputs += [tf.convert_to_tensor(x, tf.int32) for x in (samples_per_second, channel_count)]
        channels = tf.get_static_value(inputs[-1])
        if channels is not None:
            _require_positive(channel_count=channels)
        read = functools.partial(_read_audio, stream)
        return _python_op(read, inputs, tf.TensorSpec([None, channels], tf.float32))


def decode_audio(
    contents: Any, file_format: str, samples_per_second: int, channel_count: int, name: Any = None
) -> tf.Tensor:
    """Is the earlier form of `decode_audio_v2`, which could not choose a stream."""
    return decode_audio_v2(contents, file_format, samples_per_second, channel_count, name=name)


def decode_video(contents: Any, name: str | None = None) -> tf.Tensor:
    """Returns a file's frames as `[time, height, width, 3]`, and none if the file is unreadable."""
    with tf.name_scope(name or "DecodeVideo"):
        inputs = [tf.convert_to_tensor(contents, tf.string)]
        return _python_op(_read_video, inputs, tf.TensorSpec([None, None, None, 3], tf.uint8))


def encode_audio_v2(
    sampled_audio: Any,
    file_format: Any,
    samples_per_second: Any,
    bits_per_second: Any,
    name: str | None = None,
) -> tf.Tensor:
    """Returns a WAV file. 1.15 wrote no other format, so the bit rate has no effect."""
    with tf.name_scope(name or "EncodeAudioV2"):
        is_wav = tf.equal(tf.strings.lower(file_format), "wav")
        checks = [
            tf.debugging.Assert(is_wav, ['file_format must be "wav".']),
            tf.debugging.Assert(
                tf.greater(samples_per_second, 0), ["samples_per_second must be positive."]
            ),
        ]
        with tf.control_dependencies(checks):
            levels = tf.cast(tf.convert_to_tensor(sampled_audio, tf.float32) * _LOUDEST, tf.int32)
        # Today's op scales by 32768, rounds and clips, which leaves these levels as they are.
        levels = tf.cast(tf.cast(levels, tf.int16), tf.float32)
        return tf.audio.encode_wav(levels / (_LOUDEST + 1), samples_per_second)


def encode_audio(
    sampled_audio: Any,
    file_format: str,
    samples_per_second: int,
    bits_per_second: int = 192000,
    name: str | None = None,
) -> tf.Tensor:
    """Is the earlier form of `encode_audio_v2`, which took no tensors for its settings."""
    return encode_audio_v2(sampled_audio, file_format, samples_per_second, bits_per_second, name)


def _python_op(read: Callable[..., Any], inputs: list[tf.Tensor], spec: tf.TensorSpec) -> tf.Tensor:
    """Calls `read` with the values of some scalars, now or when the graph runs."""
    if tf.executing_eagerly():
        return tf.constant(read(*(each.numpy() for each in inputs)))
    result = tf.numpy_function(read, inputs, spec.dtype)
    result.set_shape(spec.shape)
    return result


def _require_positive(**arguments: int) -> None:
    for name, value in arguments.items():
        if value <= 0:
            raise ValueError(f"{name} must be positive, not {value}.")


def _read_audio(
    stream: str | None, contents: bytes, file_format: bytes, rate: int, channels: int
) -> NDArray[np.float32]:
    container = file_format.decode().lower()
    if container not in _AUDIO_FORMATS:
        raise ValueError(f"file_format must be one of {_AUDIO_FORMATS}, not {container!r}.")
    _require_positive(samples_per_second=rate, channel_count=channels)
    output = ["-ac", str(channels), "-ar", str(rate), "-f", "s16le"]
    if stream:
        output += ["-map", f"0:{stream}"]
    levels = np.frombuffer(_convert(contents, ["-f", container], output), "<i2")
    if not levels.size:
        return np.zeros([0, 0], np.float32)
    return (levels.reshape(-1, channels) / _LOUDEST).astype(np.float32)


def _read_video(contents: bytes) -> NDArray[np.uint8]:
    pictures = _convert(contents, [], ["-f", "image2pipe", "-vcodec", "ppm", "-pix_fmt", "rgb24"])
    if not pictures:
        return np.zeros([0, 0, 0, 3], np.uint8)
    # Each picture has the same three lines before its pixels. The second gives its size.
    header = pictures[:64].split(b"\n")[:3]
    width, height = map(int, header[1].split())
    header_size = sum(len(line) + 1 for line in header)
    rows = np.frombuffer(pictures, np.uint8).reshape(-1, header_size + height * width * 3)
    return rows[:, header_size:].reshape(-1, height, width, 3)


def _convert(contents: bytes, input_flags: list[str], output_flags: list[str]) -> bytes:
    """Returns what ffmpeg makes of a file's contents. If it fails, logs why and returns nothing."""
    program = shutil.which("ffmpeg")
    if program is None:
        raise FileNotFoundError(
            "tf.contrib.ffmpeg runs the program ffmpeg. Install it on the PATH."
        )
    with tempfile.TemporaryDirectory() as folder:
        source = pathlib.Path(folder, "input")  # Some formats cannot be read from a pipe.
        source.write_bytes(contents)
        command = [program, "-nostdin", "-loglevel", "error", *input_flags, "-i", str(source)]
        done = subprocess.run([*command, *output_flags, "-"], capture_output=True, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        _logger.error("ffmpeg failed, so the result is an empty tensor: %s", said)
        return b""
    return done.stdout
