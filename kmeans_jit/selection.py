"""`choose_k`: fit several numbers of clusters, and score each."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ._engine.fit import check_cluster_count
from ._engine.ladder import plain_fits, refined_fits
from ._engine.options import as_random_state, flag, whole_number
from ._engine.pieces import weighted_rows
from ._engine.progress import tracked
from ._engine.separation import separation_scores
from ._engine.silhouettes import silhouettes
from ._engine.survey import require_local, survey
from ._kernels.rows import Array
from .api import ConvergenceWarning, as_result, prepared, warn_of_zero_rows
from .result import KMeansResult, html_table

_KEPT_LABEL_BYTES = 32 * 2**20
# The silhouette alone merges groups of clusters that lie far from the rest, and Calinski-Harabasz
# alone stops too early in many dimensions. Each makes up for the other.
_RULE = "the highest product of silhouette and Calinski-Harabasz"
_HEADER = ("k", "inertia", "silhouette", "Calinski-Harabasz", "Davies-Bouldin", "")


class Selection:
    """Scores for each k that `choose_k` tried. `selection[k]` is the fit with k clusters.

    A score is NaN where it is undefined: for one cluster, or for as many clusters as rows.

    Attributes:
        ks: the numbers of clusters, ascending. The next four arrays follow this order.
        inertia: lower is better, and it falls as k grows.
        silhouette: the mean over rows, from -1 to 1. Higher is better.
        calinski_harabasz: higher is better.
        davies_bouldin: lower is better.
        best_k: the k that `rule` picks.
        rule: how it was picked, in words.
        silhouette_rows: the number of rows behind each silhouette.
    """

    def __init__(
        self,
        fits: Mapping[int, KMeansResult],
        scores: Array,
        silhouette_rows: int,
        sampled: bool,
        X: Any,
    ) -> None:
        self._fits, self._sampled, self._X = fits, sampled, X
        self.ks: Array = np.array(list(fits))
        self.inertia: Array = np.array([fit.inertia for fit in fits.values()])
        self.silhouette, self.calinski_harabasz, self.davies_bouldin = scores
        self.silhouette_rows = silhouette_rows
        with np.errstate(invalid="ignore"):
            merits = self.silhouette * self.calinski_harabasz
        if np.isnan(merits).all():
            best, self.rule = 0, "taking the smallest, as no k has a score"
        else:
            best, self.rule = int(np.nanargmax(merits)), _RULE
        self.best_k = int(self.ks[best])

    @property
    def table(self) -> dict[str, Array]:
        """The scores as columns, ready for `pandas.DataFrame` or `polars.DataFrame`."""
        names = ("inertia", "silhouette", "calinski_harabasz", "davies_bouldin")
        return {"k": self.ks, **{name: getattr(self, name) for name in names}}

    def __getitem__(self, k: int) -> KMeansResult:
        if k not in self._fits:
            raise KeyError(f"k={k!r} was not fitted. The choices are {self.ks.tolist()}.")
        result = copy.copy(self._fits[k])
        if result.labels is not None:
            result.labels = result.labels.astype(np.int32)
            return result
        result.labels = result.predict(self._X)
        if not np.array_equal(np.bincount(result.labels, minlength=k), result.sizes):
            raise ValueError("X has changed since choose_k saw it, and the labels come from X.")
        return result

    def __iter__(self) -> Iterator[int]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def _headline(self) -> str:
        sample = f" (silhouettes of {self.silhouette_rows:,} sampled rows)" if self._sampled else ""
        return f"best k = {self.best_k}, by {self.rule}{sample}"

    def _lines(self) -> list[tuple[str, ...]]:
        return [
            (
                str(k),
                f"{inertia:.6g}",
                f"{a:.4f}",
                f"{b:.6g}",
                f"{c:.4f}",
                "best" * (k == self.best_k),
            )
            for k, inertia, a, b, c in zip(*(c.tolist() for c in self.table.values()), strict=True)
        ]

    def __repr__(self) -> str:
        return f"<Selection of k from {self.ks[0]} to {self.ks[-1]}: {self._headline()}>"

    def __str__(self) -> str:
        lines = [_HEADER, *self._lines()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned = ("  ".join(map(str.rjust, line, widths)).rstrip() for line in lines)
        return "\n".join([*aligned, self._headline()])

    def _repr_html_(self) -> str:
        return html_table(self._headline(), _HEADER, self._lines())


def choose_k(
    X: Any,
    ks: Iterable[int],
    *,
    sample_weight: Any = None,
    standardize: bool = False,
    metric: str = "euclidean",
    refine: bool = True,
    silhouette_size: int | None = 5000,
    random_state: Any = None,
    n_threads: int | None = None,
    verbose: int = 0,
) -> Selection:
    """Cluster X for each k in `ks`, score the fits, and pick the best.

    The best has the highest product of silhouette and Calinski-Harabasz; the smallest on a tie.

    Args:
        X: as for `kmeans`, but not on Dask.
        ks: the numbers of clusters to try, such as `range(2, 21)`.
        sample_weight: a weight for each row, in the fits and in the scores.
        standardize: give each column mean 0 and deviation 1 first. Scores use those units.
        metric: "euclidean" or "cosine".
        refine: search past local minima, which would bend the curves. False runs a plain fit
            for each k.
        silhouette_size: past this many rows, silhouettes come from one random sample of this
            size. None uses all rows. The fits and the other scores always do.
        random_state: a seed, or a NumPy generator.
        n_threads: the most threads to use. It changes the time, never the answer.
        verbose: show progress on a terminal or in Jupyter.
    """
    ks = _ascending(ks)
    climb = refined_fits if flag("refine", refine) else plain_fits
    if silhouette_size is not None:
        whole_number("silhouette_size", silhouette_size, 3, "None or ")
    rng = as_random_state(random_state)
    with prepared(X, sample_weight, metric, standardize, n_threads, None) as source:
        check_cluster_count(source, ks[-1])
        require_local(source, "choose_k")
        problem = survey(source)
        sample, weights = weighted_rows(problem.local)
        if silhouette_size is not None and len(sample) > silhouette_size:
            _check_sample_size(silhouette_size, ks[-1])
            drawn = np.sort(rng.choice(len(sample), silhouette_size, replace=False))
            sample, weights = sample[drawn], weights[drawn]

        label_type = np.min_scalar_type(ks[-1] - 1)
        keeps_labels = source.n * len(ks) * label_type.itemsize <= _KEPT_LABEL_BYTES
        sample_labels = np.empty((len(ks), len(sample)), label_type)
        scores, fits = np.empty((3, len(ks))), {}
        outcomes = climb(problem, ks, rng)
        for place, k in enumerate(tracked(ks, "Fitting", verbose)):
            outcome = next(outcomes)
            sample_labels[place] = outcome.labels[sample]
            scores[1:, place] = separation_scores(problem, outcome)
            kept = outcome.labels.astype(label_type) if keeps_labels else None
            fits[k] = as_result(outcome._replace(labels=kept), source, X, n_threads)
        del outcomes

        each_row = silhouettes(problem, sample, weights, sample_labels)
        scores[0] = np.average(each_row, axis=1, weights=weights)
        scores[0, np.isnan(scores[1]) | (np.ptp(sample_labels, axis=1) == 0)] = np.nan
        warn_of_zero_rows(source)
    _warn_of_empty_clusters(fits)
    sampled = len(sample) < problem.weighted_rows
    return Selection(fits, scores, len(sample), sampled, None if keeps_labels else X)


def _ascending(ks: Any) -> list[int]:
    try:
        ks = list(ks)
    except TypeError:
        raise TypeError(f"ks must be several integers, such as range(2, 11), not {ks!r}.") from None
    if not ks:
        raise ValueError("ks is empty: give at least one number of clusters to try.")
    return sorted({whole_number("Each of ks", k, 1) for k in ks})


def _check_sample_size(size: int, k: int) -> None:
    if size < 2 * k:  # most sampled rows would be alone in their cluster, and score 0
        raise ValueError(
            f"silhouette_size={size} is too small to score {k} clusters. Raise it to {2 * k} at "
            "the very least, or pass None to use all rows."
        )


def _warn_of_empty_clusters(fits: Mapping[int, KMeansResult]) -> None:
    for k, fit in fits.items():
        if (found := np.count_nonzero(fit.sizes)) < k:
            message = (
                f"Only {found} distinct clusters were found for k={k}, so it and any larger k "
                "add nothing. Possibly due to duplicate points in X."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
            return
