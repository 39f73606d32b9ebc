"""Notices what would spoil a clustering without being an error."""

import re
from collections.abc import Iterator

import numpy as np

from .reading.dataset import Dataset
from .wording import counted, listing

_SAMPLED_VALUES = 2_000_000
_CODE = re.compile(r"-1|-9|-?99+(\.9+)?|-[1-9]00+|-?(77|88)[78]+")
_LEAST_OTHER_VALUES = 5


def advise(dataset: Dataset, *, standardized: bool) -> list[str]:
    X = dataset.X
    if not isinstance(X, np.ndarray) or len(X) < 2:
        return []
    with np.errstate(all="ignore"):
        notes = list(_missing_codes(dataset)) if dataset.in_memory else []
        return notes + ([] if standardized else list(_dominant_column(dataset)))


def _missing_codes(dataset: Dataset) -> Iterator[str]:
    """A telltale number such as -999 at one end of a column, far from its other values."""
    X, found = dataset.X, dict[str, list[tuple[str, int]]]()
    for ends in (X.min(axis=0), X.max(axis=0)):
        for column, end in enumerate(ends):
            code = f"{float(end):.7g}"
            if _CODE.fullmatch(code) and _stands_apart(X[:, column].astype(np.float64), float(end)):
                count = int(np.count_nonzero(X[:, column] == end))
                found.setdefault(code, []).append((dataset.columns[column], count))
    for code, places in found.items():
        yield (
            f"{code} looks like a missing-value code: {counted(sum(n for _, n in places), 'cell')} "
            f"in {listing([name for name, _ in places], 3)}. If it is, add --missing {code}."
        )


def _stands_apart(values: np.ndarray, code: float) -> bool:
    others = values[values != code]
    if len(np.unique(others[:10_000])) < _LEAST_OTHER_VALUES:
        return False
    low, high = others.min(), others.max()
    return bool(code < 0 <= low or max(low - code, code - high) > high - low)


def _dominant_column(dataset: Dataset) -> Iterator[str]:
    X = dataset.X
    variances = X[:: max(1, X.size // _SAMPLED_VALUES)].var(axis=0, dtype=np.float64)
    varying, share = np.count_nonzero(variances), variances.max() / variances.sum()
    if varying > 1 and share > (0.9 if varying == 2 else 0.75):
        yield (
            f"{dataset.columns[variances.argmax()]} dominates: it has "
            f"{min(share, 0.999):.1%} of the variance. --standardize weighs all columns alike."
        )
