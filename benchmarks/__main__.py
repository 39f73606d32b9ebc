"""Races kmeans_jit against its peers and prints the tables."""

from functools import partial
from pathlib import Path

import click

from .races import RACES
from .report import hardware
from .results import detailed_table, run_race
from .workloads import Workload, read_table

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(RACES)))
@click.option("--only", multiple=True, help="Run just the workloads of this name.")
@click.option("--data", multiple=True, type=_FILE, help="Race on this .npy, .npz or CSV file.")
@click.option("-k", default=10, show_default=True, help="Clusters for --data.")
@click.option("--rounds", default=3, show_default=True, help="Turns each; the best counts.")
def main(
    names: tuple[str, ...], only: tuple[str, ...], data: tuple[Path, ...], k: int, rounds: int
) -> None:
    """Run the named races: by default, equal iterations and whole fits."""
    click.echo(f"{hardware()}\n")
    own = [Workload(path.stem, k, partial(read_table, path)) for path in data]
    for name in names or ("iterations", "fit"):
        chosen = [w for w in own or RACES[name].workloads if not only or w.name in only]
        rows = run_race(RACES[name]._replace(workloads=chosen), rounds)
        click.echo(f"### {RACES[name].title}\n\n{detailed_table(rows)}")


if __name__ == "__main__":
    main()
