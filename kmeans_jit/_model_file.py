"""The model file, an .npz archive of plain arrays. docs/model-format.md describes it."""

import os
import zipfile
from collections.abc import Sequence

import numpy as np

from ._archive import check_unpacked_size, parsing, read_member
from ._atomic import replacing
from ._engine.options import METRICS
from ._kernels.rows import Array
from ._sources.convert import Scaling

FORMAT, VERSION = "kmeans-jit model", 1

Contents = tuple[Array, str, Sequence[str] | None, Scaling | None]


def write_model(
    path: str | os.PathLike[str],
    centers: Array,
    metric: str,
    columns: Sequence[str] | None,
    scaling: Scaling | None,
) -> None:
    # Unused parts are written empty, so that a lost one cannot pass for an unused one.
    mean, scale = scaling or (np.empty(0), np.empty(0))
    with replacing(path) as file:
        np.savez(
            file,
            format=FORMAT,
            version=np.int64(VERSION),
            centers=centers,
            metric=metric,
            columns=np.array(columns or (), np.str_),
            mean=mean,
            scale=scale,
        )


def read_model(path: str | os.PathLike[str]) -> Contents:
    with open(path, "rb") as file, parsing(path, "a kmeans-jit model"):
        check_unpacked_size(file)
        with zipfile.ZipFile(file) as archive:
            _require("format.npy" in archive.namelist(), "it has no format mark")
            _require(read_member(archive, "format").item() == FORMAT, "it has another format mark")
            version = read_member(archive, "version").item()
            _require(type(version) is int and version >= 1, "its version is not a positive integer")
            if version <= VERSION:
                return _contents(archive)
    raise ValueError(
        f"{path} is a version {version} model, and this release reads up to version {VERSION}. "
        "Upgrade kmeans-jit to use this newer file."
    )


def _contents(archive: zipfile.ZipFile) -> Contents:
    centers, mean, scale = (_floats(archive, name) for name in ("centers", "mean", "scale"))
    metric, columns = read_member(archive, "metric").item(), read_member(archive, "columns")
    _require(centers.ndim == 2 and centers.size > 0, "centers is not a k × d array")
    _require(metric in METRICS, f"the metric {metric!r} is unknown")
    per_column = (0,), centers.shape[1:]
    _require(columns.dtype.kind == "U" and columns.shape in per_column, "columns is not d names")
    _require(mean.shape == scale.shape in per_column, "mean and scale are not d numbers each")
    _require(bool((scale > 0).all()), "a scale is not positive")
    return centers, metric, columns.tolist() or None, Scaling(mean, scale) if len(mean) else None


def _floats(archive: zipfile.ZipFile, name: str) -> Array:
    array = read_member(archive, name)
    native = array.dtype.newbyteorder("=")
    _require(native in (np.float32, np.float64), f"{name} is not float32 or float64")
    _require(bool(np.isfinite(array).all()), f"{name} holds NaN or infinity")
    return array.astype(native, order="C", copy=False)


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
