"""Run Outfold on seeded random downloads, and count the wrong results that exit with status 0.

    python benchmarks/random_downloads.py 0-199 --output results.jsonl

Seeds that the output file already has are skipped. The exit status is 1 if a seed failed or crashed.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

# Appended, so that the interpreter's own Outfold is examined, which may be another release.
sys.path.append(str(Path(__file__).resolve().parent.parent))

from benchmarks.downloads.examiner import MAX_ERROR_RATIO, examine_seed
from benchmarks.downloads.traits import Traits
from outfold.support import workers


def parse_seeds(text: str) -> list[int]:
    """Return the seeds of a list such as "3,10-19", whose ranges include both ends."""
    ranges = [part.split("-") for part in text.split(",")]
    return [seed for ends in ranges for seed in range(int(ends[0]), int(ends[-1]) + 1)]


def format_record(record: dict[str, Any]) -> str:
    """Return a seed's outcome, its errors or message, and its non-default traits."""
    defaults = asdict(Traits())
    traits = " ".join(
        f"{name}={value}" for name, value in record["traits"].items() if value != defaults[name]
    )
    result = record[
        "message"
    ] or "CV {cv_error:.3f}, hidden {hidden_error:.3f}, LightGBM {baseline_error:.3f}".format(
        **record
    )
    return f"{record['seed']} {record['outcome']}: {result} [{traits}]"


def print_summary(records: list[dict[str, Any]]) -> None:
    """Print the count of each outcome, and the seeds that passed on one comparison only."""
    counts = Counter(record["outcome"] for record in records)
    print(
        ", ".join(f"{counts[name]} {name}" for name in ("passed", "failed", "refused", "crashed"))
    )
    passed = [record for record in records if record["outcome"] == "passed"]
    for key in ("cv_error", "baseline_error"):
        seeds = [
            record["seed"]
            for record in passed
            if record["hidden_error"] > MAX_ERROR_RATIO * record[key]
        ]
        print(f"Passed with hidden_error over {MAX_ERROR_RATIO} times {key}: {seeds}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("seeds", type=parse_seeds, help="such as 0-199 or 3,10-19")
    parser.add_argument("--output", type=Path, required=True, help="a JSON-lines file to append to")
    parser.add_argument("--trials", type=int, default=4)
    parser.add_argument("--jobs", type=int, help="worker processes [default: one for each core]")
    parser.add_argument(
        "--keep", type=Path, help="a directory for each seed's download, workspace and log"
    )
    options = parser.parse_args()

    lines = options.output.read_text().splitlines() if options.output.exists() else []
    records = {record["seed"]: record for record in map(json.loads, lines)}
    with workers.running(options.jobs):  # One pool for all seeds imports the libraries once.
        for seed in options.seeds:
            if seed not in records:
                with tempfile.TemporaryDirectory() as directory:
                    records[seed] = examine_seed(seed, Path(directory), options.trials)
                    if options.keep:
                        shutil.copytree(directory, options.keep / str(seed), dirs_exist_ok=True)
                with options.output.open("a") as output:
                    print(json.dumps(records[seed]), file=output)
            print(format_record(records[seed]), flush=True)
    print_summary([records[seed] for seed in options.seeds])
    sys.exit(any(records[seed]["outcome"] in ("failed", "crashed") for seed in options.seeds))


if __name__ == "__main__":
    main()
