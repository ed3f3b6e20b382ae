"""Run the example notebook in a real kernel, and check that a result shows itself."""

import os
import tempfile
from pathlib import Path

import nbclient
import nbformat

notebook = nbformat.read(Path(__file__).parent.parent / "docs/example.ipynb", as_version=4)
with tempfile.TemporaryDirectory() as home:
    os.environ["OUTFOLD_HOME"] = home
    nbclient.execute(notebook, cwd=home)
shown = {output.output_type: output.get("data") for output in notebook.cells[1].outputs}
assert "<img" in shown["execute_result"]["text/html"], "the result shows no plot"
assert "display_data" in shown, "the search showed no progress"
print("example.ipynb ran")
