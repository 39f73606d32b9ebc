"""The `kmeans-jit` command."""

import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from .commands import commands


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Exit with 0, with 1 if the work failed, or with 2 if the command line is wrong."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name need not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = commands.main(arguments, "kmeans-jit", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "kmeans-jit"
        _fail(f"{error.format_message()}\nTry '{command} --help'.", error.exit_code)
    except click.Abort:
        status = 130
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        _fail(str(error) or "Out of memory.")
    except (ValueError, ImportError) as error:
        _fail(str(error))
    sys.exit(status or 0)


def _fail(message: str, status: int = 1) -> NoReturn:
    from .display import harmless

    click.echo(f"Error: {harmless(message)}", err=True)
    sys.exit(status)
