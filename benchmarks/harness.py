"""Running the command line in a scratch workspace, and measuring its time and memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parent.parent


class Workspace:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.env = {**os.environ, "OUTFOLD_HOME": str(home)}

    def command(self, *words: object) -> list[str]:
        return [sys.executable, "-m", "outfold", *map(str, words)]

    def text(self, *words: object) -> str:
        done = subprocess.run(self.command(*words), env=self.env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    def json(self, *words: object) -> Any:
        return json.loads(self.text(*words, "--json"))

    def measured(self, *words: object) -> dict[str, Any]:
        """The command's JSON, its wall time, and the peak memory of all its processes in GB."""
        with tempfile.TemporaryFile() as out, (self.home / "log").open("w") as log:
            started, peak = time.monotonic(), 0
            process = psutil.Popen(
                self.command(*words, "--json"), env=self.env, stdout=out, stderr=log
            )
            while process.poll() is None:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(p.memory_full_info().pss for p in family))
                    process.wait(0.5)
            wall = time.monotonic() - started
            out.seek(0)
            printed = out.read()
        if not printed:
            sys.exit((self.home / "log").read_text())
        return json.loads(printed) | {"wall": wall, "memory": peak / 1e9}

    def manifest(self, run: dict[str, Any]) -> dict[str, Any]:
        return json.loads(next(self.home.glob(f"runs/*/{run['run']}/manifest.json")).read_text())


@contextmanager
def workspace() -> Iterator[Workspace]:
    """A new one, so its caches are cold."""
    with tempfile.TemporaryDirectory() as home:
        yield Workspace(Path(home))


def described(run: dict[str, Any]) -> str:
    low, high = run["interval"]
    cost = f", {run['wall']:.1f} s, {run['memory']:.2f} GB" if "wall" in run else ""
    return f"{run['cv']:.4f} ({low:.4f} to {high:.4f}){cost}"


def dispatch(*benchmarks: Callable[..., None]) -> None:
    """Run the benchmark that the first argument names, with the others as its arguments."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    if len(sys.argv) < 2 or sys.argv[1] not in by_name:
        sys.exit("\n".join(f"{name}: {benchmark.__doc__}" for name, benchmark in by_name.items()))
    sys.path.append(str(ROOT))
    by_name[sys.argv[1]](*sys.argv[2:])
