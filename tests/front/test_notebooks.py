import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_cleanly_and_draws(path, root):
    notebook = nbformat.read(path, as_version=4)
    environment = os.environ | {"PYTHONPATH": str(root)}
    for name in ("MPLBACKEND", "NUMBA_NUM_THREADS"):  # the suite's settings, not a reader's
        environment.pop(name, None)
    NotebookClient(notebook, timeout=900).execute(env=environment)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    warnings = [output.text for output in outputs if "Warning" in output.get("text", "")]
    assert warnings == []
