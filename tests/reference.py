"""Naive NumPy k-means, to test against. It must never import kmeans_jit."""

import numpy as np


def squared_distances(X, centers):
    X, centers = np.asarray(X, np.float64), np.asarray(centers, np.float64)
    return np.stack([((X - center) ** 2).sum(axis=1) for center in centers], axis=1)


def nearest(X, centers):
    return squared_distances(X, centers).argmin(axis=1)


def inertia(X, centers, weights=None):
    return (squared_distances(X, centers).min(axis=1) * (1 if weights is None else weights)).sum()


def unit_rows(X):
    X = np.asarray(X, np.float64)
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    return X / np.where(lengths > 0, lengths, 1)


def mean(X, weights):
    """Exact for equal rows, as a plain weighted sum is not."""
    anchor = X[weights.argmax()]
    return anchor + weights @ (X - anchor) / weights.sum()


def lloyd(X, start, weights=None, max_iter=300, spherical=False):
    """Centres, labels and the iteration count of a run with tol=0."""
    dtype = np.float32 if X.dtype == np.float32 else np.float64
    X, centers = np.asarray(X, np.float64), np.array(start, np.float64)
    if spherical:
        X, centers = unit_rows(X), unit_rows(centers)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, np.float64)
    k, labels = len(centers), None
    for iteration in range(1, max_iter + 1):
        distances = squared_distances(X, centers)
        previous, labels = labels, distances.argmin(axis=1)
        members, own = labels.copy(), np.where(weights > 0, distances.min(axis=1), -1)
        if own.max() > 0:
            empty = np.flatnonzero(np.bincount(labels, weights, k) == 0)
            farthest = np.argsort(-own, kind="stable")[: min(len(empty), (weights > 0).sum())]
            members[farthest] = empty[: len(farthest)]
        before = centers.copy()
        for j in range(k):
            if weights[members == j].any():
                center = mean(X[members == j], weights[members == j])
                centers[j] = (unit_rows([center])[0] if spherical else center).astype(dtype)
        if np.array_equal(labels, previous) or np.array_equal(centers, before):
            return centers, nearest(X, centers), iteration
    return centers, nearest(X, centers), max_iter


def blobs(n, d, k, seed=0, spread=4.0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, spread, (k, d))[rng.integers(k, size=n)] + rng.standard_normal((n, d))
