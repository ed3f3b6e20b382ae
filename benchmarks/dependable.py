"""Kills, a cluster and the limits, on generated data."""

import gzip
import json
import os
import resource
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from cases import read_text
from harness import Workspace, dispatch, workspace


def _fits(space: Workspace) -> dict[str, int]:
    return {
        path.name: path.stat().st_mtime_ns for path in space.home.glob("cache/outfold/fits/[!.]*")
    }


def _same(first: dict, second: bytes) -> bool:
    return Path(first["submission"]).read_bytes() == second


def kills(count: str = "20") -> None:
    """A --trials run, killed at random moments and started again each time."""
    command, rng = ("abalone", "--trials", 70), np.random.default_rng(0)
    with workspace() as space:
        unbroken = Path(space.json(*command)["submission"]).read_bytes()
        needed = len(_fits(space))
    with workspace() as space:
        seen: dict[str, int] = {}
        killed = 0
        for _ in range(int(count)):
            process = subprocess.Popen(
                space.command(*command), env=space.env, stderr=subprocess.DEVNULL
            )
            time.sleep(rng.uniform(0.3, 4))
            killed += process.poll() is None
            process.kill()
            process.wait()
            seen = _fits(space) | seen
        run, fits = space.json(*command), _fits(space)
        repeated = sum(fits[name] != written for name, written in seen.items())
        print(
            f"killed {killed} times; same bytes: {_same(run, unbroken)}; {len(seen)} fits were done by then,"
        )
        print(f"{repeated} of them repeated; {len(fits)} fits in all, {needed} in the unbroken run")


def cluster() -> None:
    """A Dask scheduler and two worker processes on this machine, with and without a lost worker."""
    from distributed import Client

    command = "abalone", "--trials", 30
    with workspace() as space:
        local = space.measured(*command)
        expected, search = Path(local["submission"]).read_bytes(), space.manifest(local)["search"]
        print(
            f"local: {local['wall']:.1f} s, {len(_fits(space))} jobs, {search['fitting_seconds']} s of fitting"
        )
        dask, address = [sys.executable, "-m", "dask"], "tcp://127.0.0.1:8799"
        quiet = {
            "stderr": subprocess.DEVNULL,
            "env": os.environ | {"PYTHONPATH": str(Path(__file__).resolve().parents[1])},
        }
        started = [
            subprocess.Popen(
                [
                    *dask,
                    "scheduler",
                    "--host",
                    "127.0.0.1",
                    "--port",
                    "8799",
                    "--no-dashboard",
                    "--dashboard-address",
                    "127.0.0.1:0",
                ],
                **quiet,
            )
        ]
        worker = [
            *dask,
            "worker",
            address,
            "--host",
            "127.0.0.1",
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        started += [subprocess.Popen(worker, **quiet) for _ in range(2)]
        try:
            with Client(address) as client:
                client.wait_for_workers(2)
            space.text("cache", "--clear")
            run = space.measured(*command, "--cluster", address)
            fitting, jobs = space.manifest(run)["search"]["fitting_seconds"], len(_fits(space))
            idle = (
                2 * (run["wall"] - local["wall"]) - (fitting - search["fitting_seconds"])
            ) / jobs
            print(
                f"cluster: {run['wall']:.1f} s, {fitting} s of fitting; same bytes: {_same(run, expected)}"
            )
            print(
                f"overhead beyond the local run's: {1000 * idle:.1f} ms of a worker's time for each job"
            )
            space.text("cache", "--clear")
            process = subprocess.Popen(
                space.command(*command, "--cluster", address, "--json"),
                env=space.env,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            time.sleep(run["wall"] / 2)
            started[-1].kill()
            print(
                f"one worker killed: same bytes: {_same(json.loads(process.communicate()[0]), expected)}"
            )
        finally:
            for process in started:
                process.kill()


def limits() -> None:
    """Input past each limit, with 3 GB of address space and 30 s."""
    with workspace() as space:
        folder, block = space.home, b"0,0\n" * 2**22
        with (
            gzip.open(folder / "bomb.csv.gz", "wb") as packed,
            zipfile.ZipFile(folder / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open("bomb.csv", "w", force_zip64=True) as member,
        ):
            for _ in range(256):
                packed.write(block)
                member.write(block)
        (folder / "wide.csv").write_text((",".join(map(str, range(500_000))) + "\n") * 3)
        pd.DataFrame({"x": 1, "y": range(200_000)}).to_csv(folder / "classes.csv", index=False)
        space.text("petfinder", "--trials", 1)
        pets = shutil.copytree(next(folder.glob("cache/outfold/demo/petfinder*")), folder / "pets")
        next(pets.glob("train_sentiment/*")).write_text("[" * 10**7)
        new = "new", "case", "--metric", "accuracy", "--target", "y", "--data"
        commands = [
            (*new, folder / name) for name in ("bomb.csv.gz", "bomb.zip", "wide.csv", "classes.csv")
        ]
        for command in [*commands, ("petfinder", "--data", pets)]:
            started = time.monotonic()
            done = subprocess.run(
                space.command(*command),
                env=space.env,
                capture_output=True,
                text=True,
                timeout=30,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2),
            )
            print(
                f"exit {done.returncode} in {time.monotonic() - started:.1f} s: {done.stderr.splitlines()[-1][:130]}"
            )


def scaling(data: str) -> None:
    """PetFinder's tables at one and at ten times their rows, up to the end of a first trial."""
    for times in (1, 10):
        with workspace() as space:
            (folder := space.home / "tables").mkdir()
            for part in ("train", "test"):
                pets = read_text(Path(data, part, f"{part}.csv"))
                copies = [
                    pets.assign(PetID=pets.PetID + f"x{i}", RescuerID=pets.RescuerID + f"x{i}")
                    for i in range(times)
                ]
                pd.concat(copies).to_csv(folder / f"{part}.csv", index=False)
            started = time.monotonic()
            space.text("folds", "petfinder", "--data", folder, "--out", space.home / "folds.csv")
            reading = time.monotonic() - started
            run = space.measured("petfinder", "--trials", 1)
            print(
                f"{times} times: reading and folds {reading:.1f} s; first trial {run['wall']:.1f} s, {run['memory']:.2f} GB"
            )


if __name__ == "__main__":
    dispatch(kills, cluster, limits, scaling)
