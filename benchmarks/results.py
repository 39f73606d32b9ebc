"""Runs a race on each of its workloads, and lays the results out."""

import statistics
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .races import Race
from .report import duration, full_inertia, table
from .stopwatch import Timing, processes, race
from .workloads import Workload


class Row(NamedTuple):
    workload: str
    timings: dict[str, Timing | None]  # ours first; None for a library that is not installed
    inertias: dict[str, float]  # the mean over seeds
    rival: str | None

    @property
    def ours(self) -> str:
        return next(iter(self.timings))

    def lead(self, name: str) -> float:
        return self.timings[name].seconds / self.timings[self.ours].seconds


def run_race(entry: Race, rounds: int) -> list[Row]:
    with processes(entry.contenders) as homes:
        return [_run_workload(entry, workload, homes, rounds) for workload in entry.workloads]


def _run_workload(entry: Race, workload: Workload, homes: Mapping[str, Any], rounds: int) -> Row:
    X = workload.make()
    timings = race(X, workload.k, entry.contenders, homes, entry.seeds, rounds, entry.seed_patience)
    inertias = {
        name: statistics.mean(full_inertia(X, c, cosine=entry.cosine) for c, _ in timing.fits)
        for name, timing in timings.items()
        if timing and timing.fits
    }
    rivals = [name for name in list(timings)[1:] if timings[name] and name not in entry.aside]
    rival = min(rivals, key=lambda name: timings[name].seconds, default=None)
    shape = f"{X.shape[0]:,}×{X.shape[1]:,} {X.dtype}, k={workload.k}"
    row = Row(f"{workload.name}: {shape}", timings, inertias, rival)
    if rival:
        print(f"{entry.title}, {workload.name}: {row.lead(rival):.2f}x", file=sys.stderr)
    return row


def _iterations(timing: Timing) -> str:
    return "+".join(str(count) for _, count in timing.fits if count)


def _megabytes(timing: Timing) -> str:
    return "" if timing.peak_bytes is None else f"{timing.peak_bytes / 2**20:,.0f}"


def detailed_table(rows: Sequence[Row]) -> str:
    """A line for each library."""
    lines = []
    for row in rows:
        for name, timing in row.timings.items():
            if timing is None:
                lines.append(["", name, "missing", "", "", "", ""])
                continue
            ours = name == row.ours
            lead = f"first call {duration(timing.first_call)}" if ours else f"{row.lead(name):.2f}x"
            inertia = f"{row.inertias[name]:.7g}" if name in row.inertias else ""
            figures = [duration(timing.seconds), lead, _iterations(timing), inertia]
            lines.append([row.workload if ours else "", name, *figures, _megabytes(timing)])
    text = table(["Workload", "Library", "Time", "Lead", "Iterations", "Inertia", "Peak MB"], lines)
    if leads := [row.lead(row.rival) for row in rows if row.rival]:
        mean = statistics.geometric_mean(leads)
        text += f"\nOver the fastest rival: geometric mean {mean:.2f}x, least {min(leads):.2f}x.\n"
    return text


def compact_table(rows: Sequence[Row], aside: Sequence[str]) -> str:
    """A line for each workload. Paired figures are ours, then the fastest rival's."""
    names = list(dict.fromkeys(name for row in rows for name in row.timings))
    fitted = any(row.inertias for row in rows)
    counted = any(_iterations(row.timings[row.ours]) for row in rows)

    def time_of(row: Row, name: str) -> str:
        if not (timing := row.timings.get(name)):
            return "missing" if name in row.timings else ""
        return duration(timing.seconds) + (f" ({row.lead(name):.1f}x)" if name in aside else "")

    lines = []
    for row in (row for row in rows if row.rival):
        pair = (row.timings[row.ours], row.timings[row.rival])
        line = [row.workload, f"**{row.lead(row.rival):.2f}x**", *(time_of(row, n) for n in names)]
        if fitted:
            line.append(f"{row.inertias[row.ours] / row.inertias[row.rival]:.4f}")
        if counted:
            line.append(" / ".join(filter(None, map(_iterations, pair))))
        lines.append([*line, " / ".join(map(_megabytes, pair))])
    extra = ["Inertia ratio"] * fitted + ["Iterations"] * counted
    return table(["Workload", "Lead", *names, *extra, "Peak MB"], lines)
