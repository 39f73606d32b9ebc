"""Measures everything, and rewrites the figures and the chart of docs/benchmarks.md."""

import re
import statistics
import subprocess
import sys
from pathlib import Path

import click

from .races import RACES
from .report import hardware, table
from .results import compact_table, run_race

_DOCS = Path(__file__).parent.parent / "docs"
_PAGE = _DOCS / "benchmarks.md"
_SETS = "FOLDER"
# The sections that are not races, each with the module and the arguments that print it.
_PROGRAMS = {
    "command": ["command"],
    "scaling": ["scaling"],
    **{part: ["large", part] for part in ("mapped", "8gb", "oversampling", "dask", "dask-ml")},
    **{
        part: ["quality", _SETS, "--part", part]
        for part in ("true", "published", "other", "choose-k", "silhouette")
    },
}
_CHARTED = {"iterations": "#4c78a8", "fit": "#e4803a"}


def _section(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<=<!-- {name} -->\n).+?(?=<!-- end -->)", re.DOTALL)


def _rewrite(name: str, text: str) -> None:
    page, found = _section(name).subn(lambda _: f"\n{text.strip()}\n\n", _PAGE.read_text("utf-8"))
    assert found == 1, f"the page has no place for {name}"
    _PAGE.write_text(page, "utf-8")


def _leads(name: str) -> dict[str, float]:
    """From the page, so that sections can be measured apart."""
    text = _section(name).findall(_PAGE.read_text("utf-8"))[0]
    found = re.findall(r"^\| (.+?) \| \*\*([\d.]+)x\*\*", text, re.MULTILINE)
    return {workload: float(lead) for workload, lead in found}


def _summary() -> str:
    lines = []
    for name, entry in RACES.items():
        if entry.against_peers and (leads := _leads(name)):
            worst = min(leads, key=leads.__getitem__)
            mean = statistics.geometric_mean(leads.values())
            lines.append([entry.title, f"{mean:.1f}x", f"{leads[worst]:.1f}x", worst])
    return table(["Race", "Geometric mean", "Least lead", "On"], lines)


def _draw_chart() -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.6), layout="constrained")
    axes = figure.subplots()
    for offset, (name, colour) in zip((-0.2, 0.2), _CHARTED.items(), strict=True):
        leads = _leads(name)
        places = [place + offset for place in range(len(leads))]
        bars = axes.barh(places, list(leads.values()), 0.38, color=colour, label=RACES[name].title)
        axes.bar_label(bars, fmt="%.1fx", padding=3, fontsize=8)
        axes.set_yticks(range(len(leads)), [w.replace(": ", "\n") for w in leads], fontsize=8)
    axes.axvline(1, color="0.3", linewidth=0.8)
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Times as fast as the fastest exact peer (the line is 1x)")
    axes.legend(frameon=False, loc="lower right")
    with rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):
        figure.savefig(_DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


def _program(name: str, sets: Path | None) -> str:
    module, *arguments = (str(sets) if word == _SETS else word for word in _PROGRAMS[name])
    command = [sys.executable, "-m", f"benchmarks.{module}", *arguments]
    printed = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    return printed.replace(hardware(), "")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*RACES, *_PROGRAMS]))
@click.option(
    "--sets",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder for the quality tables, which are otherwise left as they are.",
)
@click.option("--rounds", default=3, show_default=True, help="Turns each; the best counts.")
def main(names: tuple[str, ...], sets: Path | None, rounds: int) -> None:
    """Measure the named sections of docs/benchmarks.md again: by default, all."""
    for name in names or (*RACES, *_PROGRAMS):
        if name in RACES:
            _rewrite(name, compact_table(run_race(RACES[name], rounds), RACES[name].aside))
        elif sets or _SETS not in _PROGRAMS[name]:
            _rewrite(name, _program(name, sets))
        _rewrite("summary", _summary())
    _rewrite("hardware", hardware())
    _draw_chart()


if __name__ == "__main__":
    main()
