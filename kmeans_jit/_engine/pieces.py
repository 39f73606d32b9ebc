"""Walks local rows a piece at a time, for NumPy code that must not make arrays as long as X."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._kernels.rows import Array, DenseRows, Rows, SparseRows, squared_distances, weights_or_ones
from .._sources.local import LocalSource

_ROWS = 2**16


class Piece(NamedTuple):
    span: slice  # of the source's rows
    rows: Rows
    weights: Array  # one for each row, even if all are 1


def pieces(source: LocalSource) -> Iterator[Piece]:
    for block in source.blocks:
        rows = block.rows
        for first in range(0, block.size, _ROWS):
            stop = min(first + _ROWS, block.size)
            weights, scales = rows.weights[first:stop], rows.scales[first:stop]
            if isinstance(rows, SparseRows):
                part: Rows = rows._replace(starts=rows.starts[first : stop + 1])
            else:
                part = DenseRows(rows.values[first:stop])
            part = part._replace(weights=weights, scales=scales)
            span = slice(block.start + first, block.start + stop)
            yield Piece(span, part, weights_or_ones(part))


def measured_pieces(
    source: LocalSource, centers: Array, labels: Array
) -> Iterator[tuple[Piece, Array]]:
    """Each piece, with the squared distance from each row to the centre that its label names."""
    squares = np.einsum("ij,ij->i", centers, centers)
    for piece in pieces(source):
        yield piece, squared_distances(piece.rows, centers, squares, labels[piece.span])


def weighted_rows(source: LocalSource) -> tuple[Array, Array]:
    """The numbers of the rows whose weight is not zero, and their weights."""
    indices, weights = [], []
    for piece in pieces(source):
        kept = np.flatnonzero(piece.weights)
        indices.append(piece.span.start + kept)
        weights.append(piece.weights[kept])
    return np.concatenate(indices), np.concatenate(weights)
