"""The command line's grammar. The work is imported on demand, so that --help is instant."""

from typing import Any

import click

from .. import __version__
from . import options
from .options import FILE, INPUT, OUTPUT, POSITIVE


def _restarts(text: str) -> int | str:
    return text if text == "auto" else POSITIVE(text)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="kmeans-jit")
def commands() -> None:
    """Exact, repeatable, fast k-means for tables, arrays and pictures."""


@commands.command()
@click.argument("path", metavar="FILE", type=INPUT)
@click.option("-k", "--clusters", "k", type=POSITIVE, metavar="N", help="How many clusters.")
@options.results
@options.save
@click.option("-v", "--verbose", is_flag=True, help="Show each iteration's centre shift.")
@options.measuring
@options.reading
@options.searching
@click.option(
    "--init", default="auto", metavar="NAME", help="k-means++, k-means||, random, or a file."
)
@click.option("--n-init", type=_restarts, metavar="N", help="Restarts, of which the best is kept.")
@click.option("--max-iter", type=POSITIVE, metavar="N", help="The most iterations.  [default: 300]")
@click.option("--tol", type=float, metavar="X", help="Stop below this relative shift.")
@click.option("--epsilon", type=float, metavar="X", help="Stop below this absolute shift.")
@click.option("--algorithm", metavar="NAME", help="auto, lloyd, elkan...: only the time changes.")
@click.option("--batch-size", type=POSITIVE, metavar="N", help="Fit on random batches of N rows.")
@click.option("--memory-limit", metavar="SIZE", help="For bounds and copies, as in 2GB.")
@options.threads
@options.scheduler
def fit(**given: Any) -> None:
    """Cluster the rows of a file.

    FILE is CSV, TSV or other text (gzipped too, or - for standard input), .xlsx, Parquet, .npy,
    .npz or Zarr. Its numeric columns are used, except those that only number the rows.
    """
    from . import jobs

    jobs.fit(**given)


@commands.command()
@click.argument("model_path", metavar="MODEL", type=FILE)
@click.argument("path", metavar="FILE", type=INPUT)
@options.results
@options.reading
@options.threads
@options.scheduler
def predict(**given: Any) -> None:
    """Place rows in the clusters of a saved model.

    MODEL comes from `fit --save`. Its columns are found in FILE by name.
    """
    from . import jobs

    jobs.predict(**given)


@commands.command("choose-k")
@click.argument("path", metavar="FILE", type=INPUT)
@click.option(
    "-k", "ks", type=options.k_values, metavar="RANGE", help="As in 2-20 or 4,8.  [default: 2-10]"
)
@options.results
@options.save
@options.measuring
@options.reading
@options.searching
@options.threads
def choose_k(**given: Any) -> None:
    """Compare numbers of clusters, and suggest one.

    --out, --save and --labels give the clustering with the best k.
    """
    from . import jobs

    jobs.choose_k(**given)


@commands.command()
@click.argument("path", metavar="IMAGE", type=FILE)
@click.option(
    "-k",
    "--colours",
    "--colors",
    "k",
    type=POSITIVE,
    default="16",
    metavar="N",
    help="[default: 16]",
)
@click.option("-o", "--out", type=OUTPUT, metavar="FILE", help="Write the picture, best as .png.")
@options.as_json
@options.searching
@options.threads
def quantize(**given: Any) -> None:
    """Reduce a picture to k colours, and print its palette."""
    from .quantizing import quantize

    quantize(**given)
