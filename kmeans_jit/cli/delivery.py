"""Hands a clustering over in every form that was asked for."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ..model import Model
from . import summary
from .destinations import STANDARD_STREAM, check_destinations
from .display import Screen, compile_notice, print_json
from .reading.dataset import Dataset


@dataclasses.dataclass
class Delivery:
    out: Path | None
    labels: bool
    as_json: bool
    plot: Path | None
    save: Path | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any], inputs: Iterable[Path | None]) -> "Delivery":
        """Remove its options from those of a command, and check them."""
        names = {field.name for field in dataclasses.fields(cls)} & options.keys()
        delivery = cls(**{name: options.pop(name) for name in names})
        out, plot = delivery.out, delivery.plot
        check_destinations({"--out": out, "--save": delivery.save, "--plot": plot}, inputs)
        if out == STANDARD_STREAM and (delivery.as_json or delivery.labels):
            raise ValueError("--out - takes standard output, so --json and --labels cannot.")
        if plot is not None:
            from .pictures import check_picture

            check_picture(plot)
        return delivery

    @property
    def screen(self) -> Screen:
        """Where words for people go: beside standard output, if a program is reading that."""
        return Screen(stderr=self.as_json or self.out == STANDARD_STREAM)

    def prepare(self, dataset: Dataset) -> None:
        self._dataset = dataset
        if self.out is not None:
            from .writing import Writer

            self._writer = Writer(self.out, dataset)

    def write_files(self, model: Model, nearest: tuple[Any, Any] | None = None) -> None:
        dataset = self._dataset
        if self.save is not None:
            model.columns = tuple(dataset.columns) if dataset.named else None
            model.save(self.save)
        if self.out is not None:
            self._writer.write(*(nearest or model.nearest(dataset.X)))

    def report(self, labels: Any, facts: dict[str, Any], show: Callable[[Screen], None]) -> None:
        dataset = self._dataset
        if self.as_json:
            listed = {"labels": list(summary.each_label(dataset, labels))} if self.labels else {}
            print_json(summary.data_facts(dataset) | facts | listed)
            return
        screen = self.screen
        show(screen)
        screen.notes(dataset.notes)
        files = [self.out, self.save, self.plot]
        if written := [str(path) for path in files if path not in (None, STANDARD_STREAM)]:
            screen.say(f"\nWrote {', '.join(written)}")
        if self.labels:
            summary.print_labels(dataset, labels)


@contextlib.contextmanager
def computing(notes: list[str]) -> Iterator[None]:
    """Says when kernels compile, and turns the library's warnings into notes."""
    with compile_notice(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        yield
    notes += dict.fromkeys(str(warning.message) for warning in caught)
