"""What `quantize` does: k-means on a picture's colours."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..api import kmeans
from ..model import Model
from .delivery import computing
from .destinations import check_destinations
from .display import Screen, number, print_json
from .images import Picture, output_format, read_picture, write_picture
from .wording import counted

_SHOWN_COLOURS = 256
_COUNTED_PIXELS = 2**24  # at a time, as `bincount` widens what it is given


class Palette(NamedTuple):
    """Colours from the most used to the least."""

    colours: np.ndarray
    shares: np.ndarray
    error: float  # root mean square, in levels of one channel


def quantize(
    path: Path,
    k: int,
    out: Path | None,
    as_json: bool,
    refine: bool | None,
    seed: int,
    threads: int | None,
) -> None:
    check_destinations({"--out": out}, [path])
    picture = read_picture(path)
    if out is not None:
        output_format(out, picture)
    with computing(picture.notes):
        palette, painted = _reduce(picture, k, refine is not False, seed, threads)
    if out is not None:
        write_picture(out, dataclasses.replace(picture, colours=painted))
    height, width, _ = painted.shape
    codes = [_hex_code(colour) for colour in palette.colours]
    if as_json:
        facts = {
            "palette": palette.colours.tolist(),
            "hex": codes,
            "shares": palette.shares.tolist(),
        }
        size = {"width": width, "height": height}
        print_json(size | facts | {"rms_error": palette.error, "notes": picture.notes})
        return
    screen = Screen()
    screen.say(
        f"{counted(len(codes), 'colour')} for {width} × {height} pixels: "
        f"root mean square error {number(round(palette.error, 2))}",
        "bold",
    )
    channels = ["red", "green", "blue"] if painted.shape[2] == 3 else ["level"]
    rows = [
        ["    ", code, f"{share:.1%}", *map(str, colour)]
        for code, share, colour in zip(codes, palette.shares, palette.colours, strict=True)
    ][:_SHOWN_COLOURS]
    screen.table([["", "colour", "share", *channels], *rows], [f"on {code}" for code in codes])
    screen.notes(picture.notes + ["--json lists every colour."] * (len(codes) > len(rows)))
    if out is not None:
        screen.say(f"\nWrote {out}")


def _reduce(
    picture: Picture, k: int, refine: bool, seed: int, threads: int | None
) -> tuple[Palette, np.ndarray]:
    """Each distinct colour is one row, weighted by its pixels: the same sums from fewer rows."""
    height, width, channels = picture.colours.shape
    codes = picture.colours[..., 0].astype(np.uint32).ravel()
    for channel in range(1, channels):
        codes <<= 8
        codes |= picture.colours[..., channel].ravel()
    weights = np.zeros(int(codes.max()) + 1)
    for first in range(0, len(codes), _COUNTED_PIXELS):
        span = slice(first, first + _COUNTED_PIXELS)
        opacity = None if picture.alpha is None else picture.alpha.ravel()[span]
        weights += np.bincount(codes[span], opacity, len(weights))
    if not len(seen := np.flatnonzero(weights)):
        raise ValueError("Every pixel is transparent, so there are no colours to choose from.")
    rows = (seen[:, None] >> np.array([16, 8, 0][-channels:])).astype(picture.colours.dtype)
    weights, colours, labels = weights[seen], rows, np.arange(len(rows))
    if len(rows) > k:
        X = rows.astype(np.float64)  # the type that tables use, so their compiled code serves
        result = kmeans(
            X,
            k,
            sample_weight=weights,
            refine=refine,
            random_state=seed,
            n_threads=threads,
            verbose=True,
        )
        centers = np.unique(result.centers.round(), axis=0)
        colours, labels = centers.astype(rows.dtype), Model(centers, n_threads=threads).predict(X)
    elif len(rows) < k:
        picture.notes.append(f"The picture has only {counted(len(rows), 'colour')}.")

    shares = np.bincount(labels, weights, len(colours)) / weights.sum()
    squares = ((rows.astype(np.float64) - colours[labels]) ** 2).mean(axis=1)
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    paint = np.empty((int(codes.max()) + 1, channels), rows.dtype)
    paint[:] = colours[order[0]]  # for colours that only transparent pixels have
    paint[seen] = colours[labels]
    palette = Palette(colours[order], shares[order], np.average(squares, weights=weights) ** 0.5)
    return palette, paint.take(codes, axis=0).reshape(height, width, channels)


def _hex_code(colour: np.ndarray) -> str:
    levels = colour >> 8 * (colour.itemsize - 1)
    return "#" + "".join(f"{level:02x}" for level in np.resize(levels, 3))
