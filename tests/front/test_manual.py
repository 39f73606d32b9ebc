"""The shell examples in the manual run, and print what it shows."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from kmeans_jit.cli.commands import commands


def wording(text):
    """Which cluster gets which number, and after how many iterations, may change in a release."""
    return sorted(re.sub(r"(?m)^\d+ +|after \d+ iterations?", "", text).split())


@pytest.mark.parametrize("page", ["command.md", "plots.md"])
def test_shell_examples(command, root, page):
    def run(line):
        if line.startswith("kmeans-jit") and "|" not in line:
            return command.text(*shlex.split(line)[1:])
        line = line.replace("kmeans-jit", f"{shlex.quote(sys.executable)} -m kmeans_jit")
        environment = os.environ | {"PYTHONPATH": str(root)}
        return subprocess.check_output(line, shell=True, text=True, env=environment)

    shutil.copytree(root / "examples", "examples")
    text = (root / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(r"```(sh|console)\n(.*?)```", text, re.DOTALL)
    assert blocks
    for kind, block in blocks:
        if kind == "sh":
            assert all(run(line) for line in block.splitlines())
        else:
            line, _, shown = block.removeprefix("$ ").partition("\n")
            assert wording(run(line)) == wording(shown)


def test_every_option_is_in_the_manual(root):
    text = (root / "docs" / "command.md").read_text(encoding="utf-8")
    for subcommand in commands.commands.values():
        for option in subcommand.params:
            if option.param_type_name == "option":
                assert any(f"`{flag}" in text for flag in option.opts), option.opts
