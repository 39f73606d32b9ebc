"""`quantize`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

RED, BLUE, GREEN = (200, 10, 10), (10, 10, 200), (0, 255, 0)


@pytest.fixture
def quantized(command):
    def run(image, k, name="in.png", **saving):
        (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(name, **saving)
        facts = command.json("quantize", name, "-k", k, "-o", "out.png")
        with Image.open("out.png") as result:
            return facts, result.copy()

    return run


def test_colours_are_means_over_pixels(quantized, command):
    pixels = np.uint8([[(198, 10, 10)] * 3 + [(206, 10, 10), BLUE]])
    facts, image = quantized(pixels, 2)
    assert (facts["hex"], facts["shares"]) == (["#c80a0a", "#0a0ac8"], [0.8, 0.2])
    assert np.array_equal(image, [[RED] * 4 + [BLUE]])
    assert "#c80a0a  80.0%  200" in command.text("quantize", "in.png", "-k", 2)


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 250)])
def test_grey_keeps_its_depth(quantized, dtype, scale):
    _, image = quantized(np.array([[10, 12, 200, 204]], dtype) * scale, 2)
    assert np.asarray(image).tolist() == [[11 * scale] * 2 + [202 * scale] * 2]


def test_transparent_pixels_have_no_weight_and_stay_transparent(quantized):
    pixels = np.uint8([[(*RED, 255), (*BLUE, 128), *[(*GREEN, 0)] * 50]])
    facts, image = quantized(pixels, 2)
    assert facts["palette"] == [list(RED), list(BLUE)]
    assert np.array_equal(np.asarray(image)[..., 3], pixels[..., 3])


def test_a_transparent_palette_entry(quantized):
    image = Image.new("P", (3, 1))
    image.putpalette([*GREEN, *RED])
    image.putpixel((2, 0), 1)
    facts, image = quantized(image, 4, "in.gif", transparency=0)
    assert (facts["palette"], facts["notes"]) == ([list(RED)], ["The picture has only 1 colour."])
    assert np.asarray(image)[0, :, 3].tolist() == [0, 0, 255]


def test_a_transparent_level_in_16_bits(quantized):
    facts, image = quantized(np.uint16([[500, 1000, 1500]]), 1, transparency=1000)
    assert facts["palette"] == [[1000]]
    assert np.asarray(image).tolist() == [[1000, image.info["transparency"], 1000]]
    assert image.info["transparency"] != 1000


def test_rotation_is_applied_once_and_the_profile_kept(quantized):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn clockwise
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    _, image = quantized(np.uint8([[RED, BLUE]]), 2, exif=exif, icc_profile=profile)
    assert np.array_equal(image, [[RED], [BLUE]])
    assert (image.getexif().get(0x0112), image.info["icc_profile"]) == (None, profile)


@pytest.mark.parametrize("mode", ["1", "LA", "P", "CMYK"])
def test_other_modes(quantized, mode):
    image = Image.fromarray(np.uint8([[0, 255]])).convert(mode)
    assert quantized(image, 2, "in.tif")[0]["hex"] == ["#000000", "#ffffff"]


@pytest.mark.parametrize(
    ("pixels", "out", "message"),
    [
        (np.uint8([[(*RED, 9)]]), "out.jpg", "transparency"),
        (np.uint16([[9]]), "out.jpg", "16-bit"),
        (np.uint8([[(*RED, 0)]]), "out.png", "Every pixel is transparent"),
        (np.uint8([[9]]), "out.csv", ".png"),
        (np.uint8([[9]]), "in.png", "overwrite"),
    ],
)
def test_refusals(command, pixels, out, message):
    Image.fromarray(pixels).save("in.png")
    assert message in command.error("quantize", "in.png", "-o", out)
    assert [path.name for path in Path().iterdir()] == ["in.png"]


def test_not_a_picture(command, file):
    assert "is not a picture" in command.error("quantize", file("1,2\n", "in.png"))
