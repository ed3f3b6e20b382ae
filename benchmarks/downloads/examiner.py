"""Running Outfold on a generated download as a new user would, and grading the result."""

import io
import json
import os
import traceback
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.downloads.generator import GeneratedDownload, generate_download
from benchmarks.downloads.scoring import convert_to_error, score_baseline, score_submission
from benchmarks.downloads.submissions import InvalidSubmissionError
from benchmarks.downloads.traits import Traits
from outfold.cli import main

MAX_ERROR_RATIO = 1.5


class CommandError(Exception):
    """A command ended with a non-zero exit status."""

    def __init__(self, command: str, exit_status: int, message: str) -> None:
        super().__init__(message)
        self.command, self.exit_status = command, exit_status


def run_command(log_path: Path, command: str, *arguments: object) -> str:
    """Run an Outfold command in this process, log its output, and return its standard output."""
    stdout, stderr, exit_status = io.StringIO(), io.StringIO(), 0
    try:
        with redirect_stdout(stdout), redirect_stderr(stderr):
            main([command, *map(str, arguments)])
    except SystemExit as stop:
        exit_status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except Exception:
        exit_status = 1
        stderr.write(traceback.format_exc())
    with log_path.open("a", encoding="utf-8") as log:
        print("$", command, *arguments, f"\n{stderr.getvalue()}{stdout.getvalue()}", file=log)
    if exit_status:
        output = stderr.getvalue()
        message = output.partition("Error: ")[2] if exit_status == 2 else ""
        raise CommandError(command, exit_status, (message or output[-1500:]).strip())
    return stdout.getvalue()


def run_outfold(
    download: GeneratedDownload, directory: Path, trial_count: int
) -> tuple[float, Path]:
    """Return Outfold's CV score, and the path of its submission for the full test set."""
    log_path, workspace = directory / "log.txt", directory / "workspace"
    workspace.mkdir()
    with mock.patch.dict(os.environ, OUTFOLD_HOME=str(workspace)):
        options = ["--data", download.public_path, "--metric", download.traits.metric]
        run_command(log_path, "new", "case", *options)
        run = json.loads(run_command(log_path, "train", "case", "--trials", trial_count, "--json"))
        if download.hidden_path is None:
            return run["cv"], Path(run["submission"])
        options = ["--run", run["run"], "--data", download.hidden_path, "--json"]
        prediction = json.loads(run_command(log_path, "predict", "case", *options))
        return run["cv"], Path(prediction["submission"])


def grade_errors(cv_error: float, hidden_error: float, baseline_error: float) -> str:
    """Return "failed" if `hidden_error` is over `MAX_ERROR_RATIO` times both others, or "passed"."""
    return "passed" if hidden_error <= MAX_ERROR_RATIO * max(cv_error, baseline_error) else "failed"


def examine_seed(
    seed: int, directory: Path, trial_count: int = 4, traits: Traits | None = None
) -> dict[str, Any]:
    """Generate a download under `directory`, run Outfold on it, and return the result's record.

    Its `outcome` is "passed", "failed", "refused" (exit status 2) or "crashed". A submission that
    the organisers would reject has failed. The commands' output is in `directory / "log.txt"`.
    """
    download = generate_download(seed, directory, traits)
    baseline_error = score_baseline(download)
    record = {"seed": seed, "outcome": None, "exit_status": 0, "message": None}
    record |= {"cv_error": None, "hidden_error": None, "baseline_error": baseline_error}
    record |= {"trial_count": trial_count, "traits": asdict(download.traits)}
    try:
        cv_score, submission_path = run_outfold(download, directory, trial_count)
        record["cv_error"] = cv_error = convert_to_error(download.traits.metric, cv_score)
        record["hidden_error"] = hidden_error = score_submission(download, submission_path)
    except CommandError as error:
        record |= {"exit_status": error.exit_status, "message": f"{error.command}: {error}"}
        return record | {"outcome": "refused" if error.exit_status == 2 else "crashed"}
    except InvalidSubmissionError as error:
        return record | {"outcome": "failed", "message": f"Invalid submission. {error}"}
    return record | {"outcome": grade_errors(cv_error, hidden_error, baseline_error)}
