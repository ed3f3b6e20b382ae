"""Outfold beside AutoGluon and FLAML on the same hidden cut, as one table.

Each peer has an environment of its own under --envs, made on first use. Finished runs are kept
in --work, so the benchmark can be stopped and continued.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import venv
from pathlib import Path
from typing import Any

from cases import CASES, cut, score

HERE = Path(__file__).resolve().parent
PEERS = {"autogluon": "autogluon", "autogluon-v150": "autogluon", "flaml": "flaml"}
PACKAGES = {
    "autogluon": ["autogluon.tabular[lightgbm,xgboost,catboost,fastai]==1.6.3", "torch==2.13.0"],
    "flaml": ["flaml[automl]==2.8.0"],
}
LOWER_IS_BETTER = {"rmsle", "logloss"}


def peer_python(envs: Path, peer: str) -> Path:
    folder = envs / PEERS[peer]
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", *PACKAGES[PEERS[peer]]], check=True)
    return python


def run(tool: str, name: str, seconds: int, folder: Path, envs: Path) -> dict[str, Any]:
    out, data = folder / f"{tool}-{seconds}.csv", folder / "download"
    home = folder / f"{tool}-{seconds}-{time.time_ns()}"
    home.mkdir()
    env = {**os.environ, "OUTFOLD_HOME": str(home), "PYTHONPATH": str(HERE.parent)}
    command: list[Any]
    if tool == "outfold":
        outfold = [sys.executable, "-m", "outfold"]
        command = [*outfold, "new", name, "--data", data, "--metric", CASES[name].metric]
        subprocess.run(command, env=env, check=True, capture_output=True)
        command = [*outfold, name, "--budget", str(seconds), "--out", out, "--json"]
    else:
        command = [
            peer_python(envs, tool),
            HERE / "run_peer.py",
            tool,
            name,
            data,
            str(seconds),
            out,
        ]
    started = time.monotonic()
    with (home / "log").open("w") as log:
        printed = subprocess.check_output(
            command, env=env, cwd=home, stderr=log, timeout=5 * seconds
        )
    cv = json.loads(printed)["cv"] if tool == "outfold" else None
    return {"wall": time.monotonic() - started, "cv": cv, "file": str(out)}


def measure(name: str, entries: list[tuple[str, int]], args: argparse.Namespace) -> list[Any]:
    folder = args.work.resolve() / f"{name}-{args.cut}"
    hidden = cut(CASES[name], args.data, args.cut, folder / "download")
    results = []
    for tool, seconds in entries:
        record = folder / f"{tool}-{seconds}.json"
        if not record.exists() or (args.again and tool == "outfold"):
            result = run(tool, name, seconds, folder, args.envs.resolve())
            result["hidden"] = score(CASES[name], hidden, Path(result["file"]))
            record.write_text(json.dumps(result))
        results.append(json.loads(record.read_text()))
    return results


def cell(result: dict[str, Any], best: float) -> str:
    mark = "**" if result["hidden"] == best else ""
    cv = "" if result["cv"] is None else f"CV {result['cv']:.4f}, "
    return f"{mark}{result['hidden']:.5f}{mark} ({cv}{result['wall']:.1f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the cases' downloads")
    parser.add_argument("--work", type=Path, default=Path("cache/peers"))
    parser.add_argument("--envs", type=Path, default=Path("cache/peers"))
    parser.add_argument("--cut", type=int, default=0, help="the seed of the hidden cut")
    parser.add_argument("--cases", nargs="*", default=list(CASES))
    parser.add_argument("--ours", type=int, nargs="*", default=[10, 30, 60], help="seconds")
    parser.add_argument("--theirs", type=int, nargs="*", default=[60], help="seconds")
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--again", action="store_true", help="repeat Outfold's finished runs")
    args = parser.parse_args()
    entries = [("outfold", s) for s in args.ours] + [
        (p, s) for p in args.peers for s in args.theirs
    ]
    print("| Case | Metric |", " | ".join(f"{tool} {s} s" for tool, s in entries), "|")
    print("|---" * (len(entries) + 2) + "|")
    for name in args.cases:
        results, metric = measure(name, entries, args), CASES[name].metric
        best = (min if metric in LOWER_IS_BETTER else max)(r["hidden"] for r in results)
        print(f"| {name} | {metric} |", " | ".join(cell(r, best) for r in results), "|", flush=True)


if __name__ == "__main__":
    main()
