"""The nearest-neighbour search beside a loop over scikit-learn's NearestNeighbors."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from harness import dispatch, workspace
from sklearn.neighbors import NearestNeighbors


def _timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return median(seconds), result


def _peer(x: np.ndarray, labels: np.ndarray, method: str, ours: Any) -> tuple[float, str]:
    from outfold.selection import SubsetScorer, search

    class Loop(SubsetScorer):
        features = x.shape[1]

        def score(self, subset: tuple[int, ...]) -> float:
            neighbours = NearestNeighbors(n_neighbors=1).fit(x[:, sorted(subset)]).kneighbors()[1]
            return float((labels[neighbours[:, 0]] == labels).mean())

    if len(x) > 5000:
        each = [(_timed(lambda s=s: Loop().score(s.features))[0], len(s.tried)) for s in ours.path]
        return sum(seconds * max(1, count) for seconds, count in each), "projected"
    seconds, theirs = _timed(lambda: search(Loop(), method))
    return seconds, f"same path: {theirs.path == ours.path}"


def speed(*shapes: str) -> None:
    """Both directions, for shapes such as 2000x50, on generated data."""
    from competitions.feature_selection.demo import planted
    from outfold.selection import search
    from outfold.selection.nearest import LeaveOneOut

    for shape in shapes or ("500x10", "2000x50", "20000x50"):
        with workspace() as space:
            np.savetxt(
                file := space.home / "data.txt",
                planted(*map(int, shape.split("x")), seed=7),
                "%15.7e",
            )
            table = np.loadtxt(file)
            x, labels, repeats = table[:, 1:], table[:, 0], 5 if len(table) <= 5000 else 1
            LeaveOneOut(x, labels).score((0,))
            for method in ("forward", "backward"):
                inside, ours = _timed(lambda: search(LeaveOneOut(x, labels), method), repeats)  # noqa: B023
                whole, _ = _timed(lambda: space.text("select", file, "--method", method), repeats)  # noqa: B023
                peer, note = _peer(x, labels, method, ours)
                print(
                    f"{shape} {method}: peer {peer:.2f} s ({note}); search {inside:.3f} s, "
                    f"{peer / inside:.0f} times; command {whole:.2f} s, {peer / whole:.1f} times"
                )


def large() -> None:
    """All pairs and triples of 2,000 by 50, and a forward search of 50,000 by 50."""
    from competitions.feature_selection.demo import planted

    with workspace() as space:
        for rows, options in ((2000, ["--method", "exhaustive", "--size", 3]), (50_000, [])):
            np.savetxt(space.home / "data.txt", planted(rows, 50, seed=7), "%15.7e")
            found = space.measured("select", space.home / "data.txt", *options)
            print(
                f"{rows} {options}: {found['features']}, {found['wall']:.1f} s, {found['memory']:.2f} GB"
            )


def answers(folder: str) -> None:
    """The course's answer keys, for the files in this folder."""
    from outfold.selection.nearest import LeaveOneOut
    from outfold.selection.reading import labelled
    from outfold.tables import File, read_table

    keys = [
        ("small.txt", None, (5, 8), 95.8),
        ("small.txt", None, (5, 7, 8), 95.2),
        ("large.txt", None, (10, 21), 98.35),
        ("large.txt", 1000, (10, 21), 97.8),
        ("large.txt", 1000, (10, 21, 46), 95.5),
        ("CS170_LARGEtestdata__108.txt", None, (26, 46, 95), 93),
        ("CS170_Small_Data__96.txt", None, (1, 3, 6), 94),
        ("data55_large.txt", None, (20, 36), 96.5),
    ]
    for name, rows, subset, expected in keys:
        data = labelled(read_table(File.at(Path(folder, name)), columns=None)).take(slice(rows))
        found = LeaveOneOut(data.x, data.labels).score(tuple(feature - 1 for feature in subset))
        print(f"{name} {subset}: {found:.2%}, the key says {expected}%")


if __name__ == "__main__":
    dispatch(speed, large, answers)
