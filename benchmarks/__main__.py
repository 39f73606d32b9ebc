"""Races kmeans_jit against its peers and prints the tables."""

import json
import statistics
from pathlib import Path
from typing import Any

import click

from .races import RACES, Race
from .report import duration, full_inertia, hardware, table
from .stopwatch import race
from .workloads import Workload, read_table


def run_race(entry: Race, rounds: int) -> list[dict[str, Any]]:
    """Print a race's table, and return its figures."""
    figures, lines = [], []
    for workload in entry.workloads:
        X = workload.make()
        shape = f"{X.shape[0]:,}×{X.shape[1]:,} {X.dtype}, k={workload.k}"
        timings = race(X, workload.k, entry.contenders, entry.seeds, rounds)
        ours = next(iter(timings.values()))
        seconds = {name: timing.seconds for name, timing in timings.items() if timing}
        figures.append(
            {
                "workload": workload.name,
                "shape": shape,
                "seconds": seconds,
                "peaks": {},
                "inertias": {},
            }
        )
        for name, timing in timings.items():
            if timing is None:
                lines.append(["", name, "missing", "", "", "", ""])
                continue
            inertias = [full_inertia(X, centers, cosine=entry.cosine) for centers, _ in timing.fits]
            figures[-1]["peaks"][name] = timing.peak_bytes
            figures[-1]["inertias"][name] = statistics.mean(inertias) if inertias else None
            lines.append(
                [
                    f"{workload.name}: {shape}" if timing is ours else "",
                    name,
                    duration(timing.seconds),
                    f"first call {duration(timing.first_call)}"
                    if timing is ours
                    else f"{timing.seconds / ours.seconds:.2f}x",
                    "+".join(str(count) for _, count in timing.fits if count),
                    f"{statistics.mean(inertias):.7g}" if inertias else "",
                    "" if timing.peak_bytes is None else f"{timing.peak_bytes / 2**20:,.0f}",
                ]
            )
        rivals = {name: time for name, time in list(seconds.items())[1:] if name not in entry.aside}
        if rivals:
            rival = min(rivals, key=rivals.get)
            figures[-1].update(rival=rival, ratio=rivals[rival] / ours.seconds)
            click.echo(
                f"{entry.title}, {workload.name}: {figures[-1]['ratio']:.2f}x {rival}", err=True
            )

    click.echo(f"### {entry.title}\n")
    click.echo(
        table(
            ["Workload", "Library", "Time", "Over ours", "Iterations", "Inertia", "Peak MB"], lines
        )
    )
    if ratios := [figure["ratio"] for figure in figures if "ratio" in figure]:
        mean = statistics.geometric_mean(ratios)
        click.echo(
            f"Against the fastest rival: geometric mean {mean:.2f}x, least {min(ratios):.2f}x.\n"
        )
    return figures


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(RACES)))
@click.option("--only", multiple=True, help="Run just the workloads of this name.")
@click.option(
    "--data",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Race on this .npy, .npz or CSV file instead.",
)
@click.option("-k", default=10, show_default=True, help="Clusters for --data.")
@click.option(
    "--rounds", default=3, show_default=True, help="Turns for each contender; the best counts."
)
@click.option(
    "--save",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Add the figures to this JSON file.",
)
def main(
    names: tuple[str, ...],
    only: tuple[str, ...],
    data: tuple[Path, ...],
    k: int,
    rounds: int,
    save: Path | None,
) -> None:
    """Run the named races: by default, equal iterations and whole fits."""
    machine = hardware()
    click.echo(f"{machine}\n")
    for name in names or ("iterations", "fit"):
        own = [Workload(path.stem, k, lambda path=path: read_table(path)) for path in data]
        chosen = [w for w in own or RACES[name].workloads if not only or w.name in only]
        figures = run_race(RACES[name]._replace(workloads=chosen), rounds)
        if save:
            saved = json.loads(save.read_text()) if save.exists() else {}
            save.write_text(json.dumps({**saved, "hardware": machine, name: figures}, indent=1))


if __name__ == "__main__":
    main()
