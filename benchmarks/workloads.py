"""The data that is raced on. Each workload is made from a fixed seed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Workload(NamedTuple):
    name: str
    k: int
    make: Callable[[], Any]


def blobs(n: int, d: int, centers: int, deviation: float, dtype: type = np.float64) -> Any:
    """Unit normal noise around equally likely centres, drawn from a normal of this deviation."""
    rng = np.random.default_rng(0)
    means = rng.normal(0, deviation, (centers, d)).astype(dtype)
    X = rng.standard_normal((n, d), dtype)
    X += means[rng.integers(centers, size=n)]
    return X


def uniform(n: int, d: int, dtype: type = np.float32) -> Any:
    return np.random.default_rng(0).random((n, d), dtype)


def pixels() -> Any:
    from skimage import data

    return (data.hubble_deep_field().reshape(-1, 3) / 255).astype(np.float32)


def patches(n: int = 200_000) -> Any:
    """Random 8×8 windows of six photographs, plus one grey level of noise."""
    from skimage import data

    rng = np.random.default_rng(0)
    shares = []
    for name in ("camera", "brick", "grass", "gravel", "moon", "coins"):
        windows = np.lib.stride_tricks.sliding_window_view(getattr(data, name)(), (8, 8))
        corners = rng.integers(windows.shape[:2], size=(n // 6 + 1, 2))
        shares.append(windows[corners[:, 0], corners[:, 1]].reshape(-1, 64))
    X = rng.permutation(np.concatenate(shares))[:n]
    return ((X + rng.random(X.shape)) / 255).astype(np.float32)


def token_embeddings(model: str, tensor: str) -> Any:
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(model, "model.safetensors"), "numpy") as weights:
        return weights.get_tensor(tensor).astype(np.float32)


def documents(n: int = 100_000, words: int = 50_000, topics: int = 100) -> Any:
    """TF-IDF rows of about 80 values: Zipf-distributed words, a third of them from a topic."""
    import scipy.sparse
    from sklearn.feature_extraction.text import TfidfTransformer

    rng, length = np.random.default_rng(0), 90
    zipf = 1 / np.arange(3, words + 3)
    ranks = rng.choice(words, (n, length), p=zipf / zipf.sum())
    shifts = rng.integers(words, size=topics)[rng.integers(topics, size=(n, 1))]
    columns = np.where(rng.random((n, length)) < 1 / 3, (ranks + shifts) % words, ranks)
    cells = (np.arange(n, dtype=np.int32).repeat(length), columns.ravel().astype(np.int32))
    counts = scipy.sparse.csr_matrix((np.ones(n * length), cells), shape=(n, words))
    return TfidfTransformer().fit_transform(counts)


def photograph() -> Any:
    """A photograph enlarged to 24 megapixels, with sensor noise, as uint8."""
    from PIL import Image
    from skimage import data

    image = Image.fromarray(data.astronaut()).resize((6000, 4000), Image.Resampling.BICUBIC)
    values = np.asarray(image).reshape(-1, 3)
    noise = np.random.default_rng(0).integers(-3, 4, values.shape, np.int16)
    return (values + noise).clip(0, 255).astype(np.uint8)


def read_table(path: Path) -> Any:
    """A user's rows: .npy, .npz with an array "X", or any table that the command reads."""
    if path.suffix == ".npz":
        return np.load(path)["X"]
    if path.suffix == ".npy":
        return np.load(path)
    import pandas as pd

    return pd.read_csv(path).select_dtypes("number").dropna().to_numpy(np.float64)


def _sorted_rows() -> Any:
    X = blobs(400_000, 6, 50, 3)
    return X[np.argsort(X[:, 0])]


_MINILM = ("sentence-transformers/all-MiniLM-L6-v2", "embeddings.word_embeddings.weight")
_GPT2 = ("distilbert/distilgpt2", "transformer.wte.weight")

STANDARD = [
    Workload("tiny", 8, partial(blobs, 1000, 4, 8, 2)),
    Workload("map", 100, partial(blobs, 1_000_000, 2, 100, 15)),
    Workload("pixels", 64, pixels),
    Workload("table", 10, partial(blobs, 500_000, 16, 20, 1)),
    Workload("uniform", 64, partial(uniform, 200_000, 32)),
    Workload("patches", 256, patches),
    Workload("MiniLM", 256, partial(token_embeddings, *_MINILM)),
    Workload("GPT-2", 1024, partial(token_embeddings, *_GPT2)),
]
EMBEDDINGS = STANDARD[-2:]

# Corners of the space of shapes, to show where the lead is least.
SHAPES = [
    Workload("hundred rows", 3, partial(blobs, 100, 5, 3, 3)),
    Workload("line", 33, partial(blobs, 500_000, 1, 40, 30)),
    Workload("ten million", 3, partial(blobs, 10_000_000, 5, 5, 2, np.float32)),
    Workload("two halves", 2, partial(blobs, 300_000, 17, 6, 1)),
    Workload("codebook", 4096, partial(blobs, 60_000, 5, 300, 4, np.float32)),
    Workload("noise", 33, partial(uniform, 50_000, 100, np.float64)),
    Workload("wide", 3, partial(blobs, 20_000, 1536, 10, 0.1, np.float32)),
    Workload("wide, few rows", 33, partial(blobs, 2000, 1536, 50, 0.3)),
    Workload("sorted", 33, _sorted_rows),
    Workload("Fortran", 10, lambda: np.asfortranarray(blobs(300_000, 17, 20, 1))),
    Workload("separate", 3, partial(blobs, 400_000, 40, 3, 3)),
    Workload("very wide", 4, partial(blobs, 300, 20_000, 6, 0.1)),
]
