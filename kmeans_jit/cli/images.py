"""Reads a picture as colours and opacity, and writes one back in the same kind."""

import dataclasses
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .._archive import parsing
from .._atomic import replacing

_KEEP_ALPHA = {"PNG", "TIFF", "WEBP", "AVIF", "TGA", "JPEG2000"}
_KEEP_DEPTH = {"PNG", "TIFF", "PPM", "JPEG2000"}
_KEEP_PROFILE = {"PNG", "TIFF", "WEBP", "AVIF", "JPEG"}
_SAVING: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "TIFF": {"compression": "tiff_deflate"},
    "WEBP": {"lossless": True},
}


@dataclasses.dataclass
class Picture:
    colours: np.ndarray  # height × width × 1 or 3; uint8, or uint16 if grey
    alpha: np.ndarray | None
    profile: bytes | None
    notes: list[str]

    @property
    def is_deep(self) -> bool:
        return self.colours.dtype == np.uint16


def read_picture(path: Path) -> Picture:
    with warnings.catch_warnings(), parsing(path, "a picture of at most 178 megapixels"):
        warnings.simplefilter("ignore")  # of large pictures and odd metadata
        with Image.open(path) as stored:
            several = getattr(stored, "is_animated", False) and stored.format != "MPO"
            image = ImageOps.exif_transpose(stored)
    notes = ["Only the first frame was read."] * several
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I") or image.mode == "F":
        return _deep_grey(path, image, profile, notes)
    if image.mode == "CMYK" and profile:
        from PIL import ImageCms

        with parsing(path, "a picture with a usable colour profile"):
            profiles = io.BytesIO(profile), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, *profiles, outputMode="RGB") or image
        profile = image.info.get("icc_profile")
    grey = image.mode in ("1", "L", "LA")
    mode = ("L" if grey else "RGB") + "A" * image.has_transparency_data
    pixels = np.atleast_3d(np.asarray(image.convert(mode)))
    if mode.endswith("A"):
        return Picture(pixels[..., :-1], pixels[..., -1], profile, notes)
    return Picture(pixels, None, profile, notes)


def _deep_grey(path: Path, image: Image.Image, profile: bytes | None, notes: list[str]) -> Picture:
    levels = np.asarray(image)
    if image.mode == "F" or levels.min() < 0 or levels.max() > 0xFFFF:
        raise ValueError(f"{path} has 32-bit pixels. Save them as .npy and use `kmeans-jit fit`.")
    clear = image.info.get("transparency")  # one level may stand for "transparent"
    alpha = None if clear is None else (levels != clear) * np.uint8(255)
    return Picture(levels.astype(np.uint16)[..., None], alpha, profile, notes)


def output_format(path: Path, picture: Picture) -> str:
    """Pillow's name for the format, if that can hold the picture."""
    name = Image.registered_extensions().get(path.suffix.lower(), "")
    if name not in Image.SAVE:
        raise ValueError(f"--out {path}: end the name in .png, .tif, .webp or .jpg.")
    see_through = picture.alpha is not None and picture.alpha.min() < 255
    for has, formats, what in (
        (see_through, {"PNG"} if picture.is_deep else _KEEP_ALPHA, "transparency"),
        (picture.is_deep, _KEEP_DEPTH, "16-bit depth"),
        (picture.profile, _KEEP_PROFILE, "colour profile"),
    ):
        if has and name not in formats:
            raise ValueError(f"{name} would lose the picture's {what}. Write a .png file.")
    return name


def write_picture(path: Path, picture: Picture) -> None:
    name = output_format(path, picture)
    pixels, settings = picture.colours, dict(_SAVING.get(name, {}))
    if picture.profile:
        settings["icc_profile"] = picture.profile
    if picture.alpha is not None and picture.is_deep:
        clear = picture.alpha == 0
        unused = int(np.bincount(pixels[~clear, 0], minlength=2**16).argmin())
        pixels = np.where(clear[..., None], np.uint16(unused), pixels)
        settings["transparency"] = unused
    elif picture.alpha is not None and name in _KEEP_ALPHA:
        pixels = np.dstack([pixels, picture.alpha])
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    with replacing(path) as file:
        encoded = io.BytesIO()  # some formats seek, or read back what they wrote
        image.save(encoded, name, **settings)
        file.write(encoded.getbuffer())
