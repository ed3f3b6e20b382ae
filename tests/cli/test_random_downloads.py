"""Outfold on seeded random downloads, and the examiner that grades it."""

import numpy as np
import pytest

from benchmarks.downloads.examiner import examine_seed, grade_errors
from benchmarks.downloads.generator import generate_download
from benchmarks.downloads.population import ID, TARGET
from benchmarks.downloads.scoring import score_submission
from benchmarks.downloads.submissions import InvalidSubmissionError
from benchmarks.downloads.traits import Traits


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_hidden_error_is_near_the_cv_and_the_baseline(seed, tmp_path):
    record = examine_seed(seed, tmp_path, trial_count=1)
    assert record["outcome"] == "passed", record
    assert record["hidden_error"] < 1.25 * min(record["cv_error"], record["baseline_error"]), record


def test_a_failure_exceeds_both_reference_errors():
    outcomes = [grade_errors(*errors) for errors in ([1, 1.6, 1], [1, 1.6, 1.1], [1.1, 1.6, 1])]
    assert outcomes == ["failed", "passed", "passed"]


def test_the_examiner_aligns_by_id_and_rejects_respelled_labels(tmp_path):
    download = generate_download(0, tmp_path, Traits(metric="accuracy", labels="zero_padded"))
    spec, test, path = download.spec, download.test_rows, tmp_path / "submission.csv"
    submission = spec.build_sample(test[ID])
    submission[spec.value_column] = np.array(spec.classes)[test[TARGET]]
    submission[::-1].to_csv(path, index=False)
    assert score_submission(download, path) == 0
    for invalid in (submission[1:], submission.astype({spec.value_column: int})):
        invalid.to_csv(path, index=False)
        with pytest.raises(InvalidSubmissionError):
            score_submission(download, path)
