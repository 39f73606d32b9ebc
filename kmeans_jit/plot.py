"""Pictures of a clustering. Each function draws on `ax`, or on new axes, and returns them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _view
from ._extras import needing
from ._kernels.rows import Array
from .model import Model, default_names
from .result import KMeansResult

with needing("matplotlib", "Plotting"):
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.ticker import MaxNLocator

if TYPE_CHECKING:
    from .selection import Selection

__all__ = ["choice_of_k", "clusters", "convergence", "silhouettes"]

_MOST_NUMBERED = 40
_ROUNDING = 1e-12  # a shift this small beside the centres is drawn as none
_INK, _ACCENT = "#1f4e79", "#d1495b"
_MEASURES = {
    "inertia": "inertia",
    "silhouette": "silhouette (higher is better)",
    "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
}


def clusters(
    X: Any,
    model: Any,
    *,
    names: Sequence[str] | None = None,
    max_points: int = 30_000,
    ax: Axes | None = None,
) -> Axes:
    """The rows of X coloured by cluster, and the centres.

    Args:
        model: a result, a loaded model or a fitted estimator.
        names: of the columns, for the axes. By default the model's.
        max_points: more rows than this are sampled, keeping some of every fitted cluster.
    """
    model, ax = _as_model(model), _axes(ax)
    k, d = model.centers.shape
    found = _view.sample(X, model, max_points, every_cluster=True)
    view = _view.flatten(found, model, names or model.columns or default_names(min(d, 2)))
    colours, shown = _colours(k), len(found.labels)
    order = np.random.default_rng(0).permutation(shown)  # so that sorted rows hide no cluster
    ax.scatter(
        view.points[order, 0],
        view.points[order, 1],
        c=colours[found.labels[order]],
        s=np.clip(30_000 / shown, 2.5, 28),
        alpha=0.85 if shown < 3000 else 0.55,
        linewidths=0,
        rasterized=shown > 3000,
    )
    xs, ys = view.centers.T
    if k <= _MOST_NUMBERED:
        ax.scatter(xs, ys, s=190, c="white", edgecolors=colours.tolist(), linewidths=2, zorder=3)
        for j, (x, y) in enumerate(view.centers):
            ax.text(
                x, y, str(j), ha="center", va="center_baseline", size=8, color="black", clip_on=True
            )
    else:
        ax.scatter(xs, ys, s=np.clip(2000 / k, 1, 14), c="black", linewidths=0, zorder=3)
    ax.set_xlabel(view.axis_names[0], parse_math=False)
    ax.set_ylabel(view.axis_names[1], parse_math=False)
    if d == 1:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    sampled = f", {shown:,} shown" * (shown < found.n)
    ax.set_title(f"{k:,} cluster{'s' * (k > 1)} of {found.n:,} rows{sampled}")
    return ax


def convergence(result: Any, *, ax: Axes | None = None) -> Axes:
    """How far the centres moved in each iteration of a result or a fitted estimator."""
    result = _as_model(result)
    if not isinstance(result, KMeansResult):
        raise TypeError("A saved model has no history. Pass the result of a fit.")
    ax, shifts = _axes(ax), np.array([step.shift for step in result.history])
    style = "o-" if len(shifts) <= 60 else "-"
    ax.plot(np.arange(1, len(shifts) + 1), shifts, style, color=_INK, markersize=4, clip_on=False)
    moves = shifts[shifts > _ROUNDING * np.abs(result._fitted_centers).max()]
    if len(moves):  # logarithmic, but with room for a last shift of 0
        least = 10 ** np.floor(np.log10(moves.min()))
        ax.set_yscale("symlog", linthresh=least, linscale=0.5)
        ax.set_ylim(0 if shifts.min() < least else least, 2 * shifts.max())
    else:
        ax.set_ylim(0, 1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ending = "Converged" if result.converged else "Stopped"
    ax.set(
        xlabel="iteration", ylabel="centre shift", title=f"{ending} at inertia {result.inertia:.6g}"
    )
    return ax


def choice_of_k(
    selection: "Selection", measure: str = "silhouette", *, ax: Axes | None = None
) -> Axes:
    """A measure against k, with `best_k` marked.

    Args:
        measure: "inertia", "silhouette", "calinski_harabasz" or "davies_bouldin".
    """
    if measure not in _MEASURES:
        raise ValueError(f"measure must be one of {', '.join(_MEASURES)}, not {measure!r}.")
    ax, best = _axes(ax), selection.best_k
    ax.plot(selection.ks, getattr(selection, measure), "o-", color=_INK, markersize=4)
    ax.axvline(best, color=_ACCENT, linestyle="--", linewidth=1, label=f"best k = {best}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="k", ylabel=_MEASURES[measure])
    ax.legend(frameon=False)
    return ax


def silhouettes(X: Any, model: Any, *, max_points: int = 5000, ax: Axes | None = None) -> Axes:
    """Each row's silhouette, sorted within its cluster, in the space that the model measures in.

    Args:
        model: a result, a loaded model or a fitted estimator.
        max_points: more rows than this are sampled.
    """
    from .metrics import silhouette_samples

    model, ax = _as_model(model), _axes(ax)
    found = _view.sample(X, model, max_points, every_cluster=False)
    rows, labels = _view.as_fitted(found.rows, model), found.labels
    values = silhouette_samples(rows, labels, metric=model.metric, n_threads=model.n_threads)
    present, colours = np.unique(labels), _colours(len(model.centers))
    gap, top, middles = len(labels) / (8 * len(present)), 0.0, []
    for j in present:
        own = np.sort(values[labels == j])[::-1]
        edges = top + np.arange(len(own) + 1)
        ax.stairs(own, edges, orientation="horizontal", fill=True, color=colours[j], snap=False)
        middles.append(edges.mean())
        top = edges[-1] + gap
    every = -(-len(present) // 16)
    ax.set_yticks(middles[::every], [str(j) for j in present[::every]])
    ax.set_ylim(top, -gap)
    ax.set_xlim(min(values.min(), 0) - 0.02, 1)
    ax.axvline(values.mean(), color="black", linestyle="--", linewidth=1)
    sampled = f" of {len(labels):,} sampled rows" * (len(labels) < found.n)
    ax.set(xlabel="silhouette", ylabel="cluster", title=f"Mean {values.mean():.2f}{sampled}")
    return ax


def _as_model(model: Any) -> Model:
    model = getattr(model, "result_", model)
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected a result, model or fitted estimator, not {type(model).__name__}."
        )
    return model


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _colours(k: int) -> Array:
    """One for each cluster, the same in every picture."""
    if k <= 20:
        return matplotlib.colormaps["tab20"](np.r_[0:20:2, 1:20:2][:k])
    steps = np.arange(k)  # irrational steps keep any two clusters' hues and shades apart
    hsv = [steps * 0.618034 % 1, 0.5 + steps * 0.414214 % 0.45, 0.65 + steps * 0.732051 % 0.3]
    return matplotlib.colors.hsv_to_rgb(np.column_stack(hsv))
