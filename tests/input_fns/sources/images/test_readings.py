"""Images reach the model as a viewer shows them. Pillow is the viewer."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from estimator_kit import UsageError
from estimator_kit.process import memory
from input_fns import input_fn_builder, open_source
from input_fns.cache import CachedSource
from input_fns.sources.images import readings
from input_fns.sources.records import survey
from tests.input_fns.support import RANDOM_PIXELS, encoded, example, read, write, write_records
from tests.memory_limit import leaving

RGB = RANDOM_PIXELS[0]
RGBA = np.dstack([RGB, RANDOM_PIXELS[1, ..., 0]])
HAS_WEBP = hasattr(tf.raw_ops, "DecodeWebP")


def folder_of(path, contents):
    for number, content in enumerate(contents):
        write(path / f"{number:03}.png", content)
    return path


def records_of(path, contents):
    return write_records(path.with_suffix(".rec"), [example(image__encoded=x) for x in contents])


def viewed(content, background="white", mode="RGB"):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGBA")
    flat = Image.alpha_composite(Image.new("RGBA", image.size, background), image)
    return np.atleast_3d(flat.convert(mode))


def exported(source, contents):
    """Returns what an export makes of the files' bytes."""
    serving = input_fn_builder(source, training=True).serving()
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        examples = tf.constant([example(image__encoded=x) for x in contents])
        return session.run(serving.from_examples(examples))["inputs"]


def exif(orientation, order="<"):
    tags = [(256, 3, 1, 6, 0), (274, 3, 1, orientation, 0)]
    start = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HI2xH", 42, 10, len(tags))
    return b"Exif\0\0" + start + b"".join(struct.pack(f"{order}HHIHH", *x) for x in tags) + bytes(4)


def deep_png(values):
    """Pillow writes 16 bits for grey only."""
    height, width, channels = values.shape
    header = struct.pack(">IIBB3x", width, height, 16, [0, 4, 2, 6][channels - 1])
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(x) - 4) + x + struct.pack(">I", zlib.crc32(x))
        for x in (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    )


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("store", [folder_of, records_of])
def test_orientation_and_transparency_in_training_and_in_the_export(tmp_path, store):
    kinds = [("PNG", {}), ("JPEG", {"subsampling": 0}), ("WEBP", {"lossless": True})]
    contents = [
        encoded(RGB.swapaxes(0, 1) if 5 <= turn <= 8 else RGB, kind, exif=exif(turn, order), **more)
        for kind, more in kinds[: 2 + HAS_WEBP]
        for turn in range(10)
        for order in "<>"
    ]
    palette = Image.fromarray(RGB).quantize(8)
    contents += [
        encoded(RGBA),
        encoded(RGBA, exif=exif(3)),
        encoded(RGBA[..., 2:]),
        encoded(RGB, transparency=tuple(RGB[0, 0].tolist())),
        encoded(RGB[..., 0], transparency=int(RGB[0, 0, 0])),
        encoded(palette, transparency=bytes([0, 100, 255, 30])),
        encoded(palette, "GIF", transparency=2),
        encoded(palette, "GIF", transparency=2, include_color_table=True, loop=0),
        encoded(palette, "GIF"),
        encoded(RGBA, "BMP"),
        encoded(RGB, "JPEG", subsampling=0, exif=exif(6)[:20]),
    ]
    contents += [encoded(RGBA, "WEBP", lossless=True), encoded(RGBA, "WEBP")] if HAS_WEBP else []
    source = open_source(store(tmp_path / "a", contents))
    found = read(source)["inputs"]
    for number, (content, image) in enumerate(zip(contents, found, strict=True)):
        rounding = 6 if content.startswith(b"\xff") else 1.01
        assert_allclose(image * 255, viewed(content), atol=rounding, err_msg=str(number))
    assert_allclose(exported(source, contents), found, atol=1e-6)


@pytest.mark.parametrize("store", [folder_of, records_of])
def test_an_image_beyond_the_sample_is_read_alike(tmp_path, monkeypatch, too_large_to_check, store):
    monkeypatch.setattr(survey, "_SAMPLED_RECORDS", 1)
    contents = [encoded(RGB)] * 130
    contents[1] = encoded(RGBA, exif=exif(3))
    found = read(store(tmp_path / "a", contents))["inputs"]
    assert_allclose(found[:2] * 255, [RGB, viewed(contents[1])], atol=1.01)


def test_a_bmp_with_an_alpha_mask(tmp_path):
    pixels = RGBA[::-1, :, [2, 1, 0, 3]].tobytes()
    header = struct.pack(
        "<IiiHHII16x4I52x", 108, 5, 6, 1, 32, 3, 120, 255 << 16, 255 << 8, 255, 255 << 24
    )
    bmp = b"BM" + struct.pack("<I4xI", 122 + len(pixels), 122) + header + pixels
    assert_allclose(read(folder_of(tmp_path, [bmp]))["inputs"][0] * 255, viewed(bmp), atol=1.01)


def ink(level):
    return encoded(np.dstack([np.full((6, 5), level, np.uint8), np.uint8(RGB[..., 0] > 128) * 255]))


@pytest.mark.parametrize(("levels", "background"), [([255], "black"), ([0, 255], "#808080")])
def test_ink_gets_a_background_that_shows_it(tmp_path, levels, background):
    contents = list(map(ink, levels))
    expected = [viewed(each, background, "L") for each in contents]
    assert_allclose(read(folder_of(tmp_path, contents))["inputs"] * 255, expected, atol=0.01)


def test_a_later_image_that_would_be_blank_is_bad_input(tmp_path, caplog):
    train = open_source(folder_of(tmp_path / "a", [ink(0)]))
    grey = RGB[..., :1].astype(np.uint16)
    with pytest.raises(UsageError, match=r"000\.png: its drawing cannot be seen"):
        open_source(folder_of(tmp_path / "b", [ink(255)]), like=train)
    with pytest.raises(UsageError, match=r"000\.png: it has 16 bits, and is nearly black"):
        open_source(folder_of(tmp_path / "c", [deep_png(grey * 16)]), like=train)
    open_source(folder_of(tmp_path / "d", [deep_png(grey * 257)] * 2), like=train)
    assert caplog.text.count("it has 16 bits, and is rounded") == 1


@pytest.mark.parametrize(
    ("store", "channels", "white"),
    [(folder_of, 1, 4095), (records_of, 3, 65535)],
)
def test_16_bits_are_all_kept(tmp_path, store, channels, white):
    values = np.linspace(0, white, 30 * channels).astype(int).reshape(6, 5, channels)
    opaque = np.dstack([values, np.full((6, 5), 65535)])
    contents = [deep_png(values), deep_png(opaque), encoded(RGB[..., :channels].squeeze())]
    source = open_source(store(tmp_path / "a", contents))
    found = read(source)["inputs"]
    assert_allclose(found[:2] * white, [values] * 2, atol=0.01)
    assert_allclose(found[2], RGB[..., :channels] / 255, atol=0.51 / white)
    if white < 65535:
        assert_allclose(exported(source, [deep_png(2 * values)]), 2 * found[:1], atol=1e-6)


@pytest.mark.parametrize("store", [folder_of, records_of])
def test_a_run_without_a_stored_reading_keeps_the_pixels_as_stored(tmp_path, store):
    contents = [encoded(RGBA), encoded(RGB, exif=exif(6)), deep_png(RGB.astype(int) * 256 + 255)]
    fitted = {"inputs": {"shape": [6, 5, 3], "resizes": False, "is_binary": False}}
    state = {"format": 1, "kind": "images", "settings": {}, "classes": None, "fitted": fitted}
    write(tmp_path / "run/data.json", json.dumps(state))
    source = open_source(store(tmp_path / "a", contents), like=tmp_path / "run")
    assert_allclose(read(source)["inputs"] * 255, [RGB] * 3, atol=0.01)
    assert_allclose(exported(source, contents) * 255, [RGB] * 3, atol=0.01)
    assert "reading" not in source.fitted_state.to_json()


SQUARE = np.pad(np.full((8, 8), 255, np.uint8), 4)
SMOOTHED = np.array(Image.fromarray(SQUARE).resize((24, 24)).resize((16, 16)))
CLASSES = np.kron(
    np.uint8([[0, 0, 0, 255], [0, 128, 0, 255], [0, 0, 200, 3], [0] * 4]), SQUARE[4:8, 4:8] // 255
)


def segmented(path, masks, image=None):
    folder_of(path / "images", [image or encoded(SQUARE)] * len(masks))
    folder_of(path / "masks", masks)
    return path


@pytest.mark.parametrize(
    ("mask", "expected"),
    [
        (encoded(SMOOTHED), SQUARE // 255),
        (encoded(Image.open(io.BytesIO(encoded(SQUARE, "JPEG", quality=30)))), SQUARE // 255),
        (encoded(np.dstack([0 * SQUARE] * 3 + [SMOOTHED])), SQUARE // 255),
        (encoded(Image.fromarray(SMOOTHED).convert("P")), SMOOTHED),
        (encoded(CLASSES), CLASSES),
        (encoded(np.dstack([CLASSES, SQUARE]), exif=exif(3)), CLASSES[::-1, ::-1]),
    ],
    ids=["resized", "once-a-jpeg", "layer", "palette", "classes", "turned"],
)
def test_only_smoothed_masks_are_rounded(tmp_path, caplog, mask, expected):
    assert_array_equal(read(segmented(tmp_path, [mask]))["labels"], [expected])
    assert ("smoothed edges" in caplog.text) == (expected.max() == 1)


def test_masks_that_differ_from_those_of_training(tmp_path):
    record = example(image=encoded(SQUARE), label=encoded(SMOOTHED))
    assert read(write_records(tmp_path / "rec", [record]))["labels"].max() == 1
    train = open_source(segmented(tmp_path / "a", [encoded(SQUARE)]))
    others = segmented(tmp_path / "b", [encoded(SMOOTHED), encoded(SQUARE // 255)])
    assert_array_equal(read(others, like=train)["labels"], [SQUARE // 255] * 2)
    with pytest.raises(UsageError, match=r"masks/000\.png: the mask has areas of grey"):
        open_source(segmented(tmp_path / "c", [encoded(np.full_like(SQUARE, 2))]), like=train)


def test_a_mask_that_was_not_turned_with_its_image(tmp_path):
    image, mask = encoded(RGB, exif=exif(6)), encoded(RGB[..., 0] % 2)
    records = write_records(tmp_path / "rec", [example(image=image, label=mask)])
    for data in (segmented(tmp_path / "a", [mask], image), records):
        with pytest.raises(UsageError, match="mask is 6x5, but its image is 5x6 once turned"):
            open_source(data, image_size=4)


@pytest.mark.parametrize("store", [folder_of, records_of])
def test_full_size_photos(tmp_path, caplog, store):
    data = store(tmp_path / "a", [encoded(Image.new("RGB", (1200, 900)), "JPEG")])
    input_fn_builder(open_source(data, image_size=8), training=True)({"batch_size": 64})
    assert not caplog.text
    input_fn = input_fn_builder(data, training=True)
    assert "full size, 900x1200" in caplog.text
    with leaving(mib=1000):
        input_fn({"batch_size": 2})
        with pytest.raises(UsageError, match=r"6,400 examples .* 77\.25 GiB.*--image-size"):
            input_fn({"batch_size": 6400})


def test_a_cache_that_cannot_fit_is_refused_before_it_is_filled(tmp_path, monkeypatch):
    data = folder_of(tmp_path, [encoded(Image.new("RGB", (4, 4), "red"), "PNG")] * 10)
    monkeypatch.setattr(memory, "_kept_for_reuse", lambda: 0)  # What earlier tests have freed.
    source = open_source(data, image_size=8000)  # 1.8 GiB, more than could be freed meanwhile.
    refusal = r"10 decoded examples .* `ulimit -v` leaves .*--image-size.*leave out --cache"
    with leaving(mib=80), pytest.raises(UsageError, match=refusal):
        CachedSource(source)


def test_a_name_alone_makes_no_mask(tmp_path):
    for name in ("a", "b", "wine", "wine_label"):
        write(tmp_path / f"flat/{name}.png", encoded(RGB))
    assert open_source(tmp_path / "flat").num_examples == 4
    for name in ("a", "a_mask", "wine_label", "wine_label_mask"):
        write(tmp_path / f"pairs/{name}.png", encoded(SQUARE))
    assert read(tmp_path / "pairs")["labels"].shape == (2, 16, 16)


def test_a_reading_that_was_stored_without_antialias_has_none():
    assert readings.from_json({"background": 255, "white": None}) == readings.AsShown()
