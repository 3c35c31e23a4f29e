import io
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from estimator_kit import UsageError
from input_fns import open_source
from tests.input_fns.support import RANDOM_PIXELS, encoded, read, write

RGB = RANDOM_PIXELS[0]
PNG = encoded(RGB)


def test_one_folder_a_class_with_files_as_people_save_them(folder, caplog):
    image = Image.fromarray(np.full((6, 5, 3), [200, 90, 30], np.uint8))
    files = {
        "cat/1.png": PNG,
        "cat/2.PNG": encoded(Image.fromarray(RGB).convert("RGBA")),
        "cat/3.png": encoded(Image.fromarray(RGB).convert("L")),
        "cat/more/4.bmp": encoded(RGB, "BMP"),
        "dog, é/5.JPG": encoded(image, "JPEG", quality=100),
        "dog, é/6.jpeg": encoded(image.convert("CMYK"), "JPEG", quality=100),
        "dog, é/7.gif": encoded(RGB, "GIF"),
        "dog, é/8-really-a-png.jpg": encoded(Image.fromarray(RGB).convert("P")),
    }
    clutter = [".DS_Store", "cat/._1.png", "cat/Thumbs.db", "__MACOSX/cat/1.png", "notes.txt"]
    for name, content in (files | dict.fromkeys(clutter, b"junk")).items():
        write(f"{folder}/{name}", content)
    source = open_source(folder)
    found = read(source)
    expected = [np.array(Image.open(io.BytesIO(x)).convert("RGB")) for x in files.values()]
    assert_allclose(found["inputs"] * 255, expected, atol=2.1)
    assert_array_equal(found["labels"], [0] * 4 + [1] * 4)
    assert source.classes == ["cat", "dog, é"]
    assert "notes.txt" in caplog.text
    assert "DS_Store" not in caplog.text


def test_grey_images_stay_grey_unless_asked(tmp_path):
    for name, kind in (("a/1.png", "PNG"), ("b/2.bmp", "BMP")):
        write(tmp_path / name, encoded(RGB[..., 0], kind))
    assert_allclose(read(tmp_path)["inputs"] * 255, [RGB[..., :1]] * 2, atol=1e-4)
    assert read(tmp_path, image_size=(3, 4, 3))["inputs"].shape == (2, 3, 4, 3)


def test_evaluation_takes_the_training_classes_and_size(tmp_path):
    for name in ("train/2/a.png", "train/10/a.png", "train/1/a.png", "test/10/a.png"):
        write(tmp_path / name, PNG)
    train = open_source(tmp_path / "train", image_size=4)
    assert train.classes == ["1", "2", "10"]
    found = read(tmp_path / "test", like=train)
    assert (found["labels"].tolist(), found["inputs"].shape) == ([2], (1, 4, 4, 3))
    assert "labels" not in read(tmp_path / "test/10", like=train)
    write(tmp_path / "test/new/a.png", PNG)
    with pytest.raises(UsageError, match=r"new/a\.png: its class 'new' is not among"):
        open_source(tmp_path / "test", like=train)
    with pytest.raises(UsageError, match="holds the splits 'test', 'train'"):
        open_source(tmp_path)


def test_a_limit_keeps_every_class(tmp_path):
    for name in ("a/1", "a/2", "a/3", "b/1", "b/2"):
        write(tmp_path / f"{name}.png", PNG)
    assert sorted(read(tmp_path, limit=3)["labels"]) == [0, 0, 1]


def claiming_size(png, side):
    header = b"IHDR" + side.to_bytes(4, "big") * 2 + png[24:29]
    return png[:12] + header + zlib.crc32(header).to_bytes(4, "big") + png[33:]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "not a JPEG, PNG"),
        (encoded(RGB, "TIFF"), "not a JPEG, PNG"),
        (PNG[:20], "damaged"),
        (PNG[:-40], "cut, damaged"),
        (encoded(RGB[:3]), "is 3x5, but others are 6x5. --image-size"),
        (claiming_size(PNG, 100_000), "above the limit of 150,000,000 pixels"),
        (encoded(Image.fromarray(RGB).convert("P"), "BMP"), "BMP with a palette"),
    ],
    ids=range(7),
)
def test_a_bad_image_is_named_or_skipped(tmp_path, content, problem):
    for name, each in (("a/1.png", PNG), ("a/bad.png", content), ("b/1.png", PNG)):
        write(tmp_path / name, each)
    with pytest.raises(UsageError, match=f"a/bad.png: .*{problem}"):
        open_source(tmp_path)
    source = open_source(tmp_path, skip_bad_records=True)
    assert (read(source)["labels"].tolist(), source.skipped) == ([0, 1], 1)


def test_a_large_folder_is_sampled_until_it_is_examined(tmp_path, too_large_to_check):
    for number in range(200):
        write(tmp_path / f"{number:03}.png", b"" if number == 1 else PNG)
    source = open_source(tmp_path)
    with pytest.raises(UsageError, match=r"001\.png: it is not a JPEG"):
        source.examine()


MASK = RGB[..., 0] % 4


def with_palette(mask, **options):
    image = Image.frombytes("P", mask.shape[::-1], mask.tobytes())
    image.putpalette([9, 200, 3, 128, 0, 0, 0, 128, 0, 70, 70, 70])
    return encoded(image, **options)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (encoded(MASK), MASK),
        (with_palette(MASK), MASK),
        (with_palette(MASK, transparency=0), MASK),
        (encoded(np.stack([MASK] * 3, axis=-1)), MASK),
        (encoded(MASK.astype(np.uint16) * 1000), MASK.astype(int) * 1000),
        (encoded(MASK > 1), MASK > 1),
        (encoded(np.uint8(MASK > 1) * 255), MASK > 1),
        (encoded(np.where(MASK == 3, 255, MASK)), np.where(MASK == 3, 255, MASK)),
    ],
    ids=["grey", "palette", "transparent", "rgb", "16-bit", "1-bit", "black-white", "ignored"],
)
def test_masks_keep_their_numbers(tmp_path, content, expected):
    write(tmp_path / "images/a.png", PNG)
    write(tmp_path / "masks/a.png", content)
    assert_array_equal(read(tmp_path)["labels"], [expected])
    assert_array_equal(read(tmp_path, image_size="12x10")["labels"][:, ::2, ::2], [expected])


@pytest.mark.parametrize(
    ("image", "mask", "spec"),
    [
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png", "{}"),
        ("photos/x/{}.png", "train_masks/x/{}_mask.png", "{}/photos,{}/train_masks"),
        ("{}.png", "{}_mask.png", "{}"),
    ],
)
def test_images_find_their_masks(folder, image, mask, spec):
    for number in (1, 10, 2):
        write(f"{folder}/{image.format(number)}", encoded(np.full_like(RGB, number)))
        write(f"{folder}/{mask.format(number)}", encoded(np.full_like(MASK, number)))
    found = read(spec.replace("{}", folder))
    assert_allclose(found["inputs"][..., 0] * 255, found["labels"], atol=1e-4)
    assert len(found["labels"]) == 3


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "images/b.png: it has no mask .* 2 images and 1 masks"),
        (PNG, "masks/b.png: the mask has colours"),
        (encoded(MASK, "JPEG"), "masks/b.png: the mask is a JPEG"),
        (encoded(MASK[:3]), "masks/b.png: the mask is 3x5, but its image is 6x5"),
    ],
    ids=range(4),
)
def test_a_bad_mask_is_named_or_skipped(tmp_path, content, problem):
    files = {"images/a": PNG, "images/b": PNG, "masks/a": encoded(MASK), "masks/b": content}
    for name in filter(files.get, files):
        write(tmp_path / f"{name}.png", files[name])
    with pytest.raises(UsageError, match=problem):
        open_source(tmp_path, image_size=4)
    assert len(read(tmp_path, image_size=4, skip_bad_records=True)["labels"]) == 1


def test_rare_white_is_foreground_and_pascal_voc_is_understood(tmp_path):
    write(tmp_path / "Annotations/0.xml", "<annotation/>")
    for number in range(130):
        write(tmp_path / f"JPEGImages/{number:03}.png", PNG)
        white = np.full_like(MASK, 255 * (number == 1))
        write(tmp_path / f"SegmentationClass/{number:03}.png", encoded(white))
    assert read(tmp_path)["labels"].max() == 1


def test_classes_by_pattern(tmp_path):
    for name in ("with_mask/a", "without_mask/a", ".ipynb_checkpoints/a"):
        write(tmp_path / f"{name}.png", PNG)
    for pattern in ("*", "*/*"):
        assert open_source(tmp_path / pattern).classes == ["with_mask", "without_mask"]
