"""The figures of --plot, drawn with no window."""

from pathlib import Path
from typing import Any

from .. import plot
from .._atomic import replacing
from ..model import Model
from ..result import KMeansResult
from .reading.dataset import Dataset

_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")


def check_picture(path: Path) -> None:
    if path.suffix[1:].lower() not in _FORMATS:
        raise ValueError(f"--plot {path}: end the name in .png, .svg or .pdf.")


def draw_fit(path: Path, dataset: Dataset, result: KMeansResult) -> None:
    has_silhouettes = 1 < (result.sizes > 0).sum() < dataset.X.shape[0]
    axes = _panels("AAB;AAC" if has_silhouettes else "AAB")
    plot.clusters(dataset.X, result, names=dataset.columns, ax=axes["A"])
    plot.convergence(result, ax=axes["B"])
    if has_silhouettes:
        plot.silhouettes(dataset.X, result, ax=axes["C"])
    _save(path, axes["A"])


def draw_prediction(path: Path, dataset: Dataset, model: Model) -> None:
    ax = _panels("A", width=8)["A"]
    _save(path, plot.clusters(dataset.X, model, names=dataset.columns, ax=ax))


def draw_selection(path: Path, dataset: Dataset, selection: Any) -> None:
    axes = _panels("BAA;CAA")
    plot.choice_of_k(selection, "inertia", ax=axes["B"])
    plot.choice_of_k(selection, "silhouette", ax=axes["C"])
    plot.clusters(dataset.X, selection[selection.best_k], names=dataset.columns, ax=axes["A"])
    _save(path, axes["A"])


def _panels(mosaic: str, width: float = 12) -> dict[str, Any]:
    from matplotlib.figure import Figure

    return Figure((width, 6.5), layout="constrained").subplot_mosaic(mosaic)


def _save(path: Path, ax: Any) -> None:
    with replacing(path) as file:
        ax.figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)
