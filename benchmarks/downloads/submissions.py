"""The submission that the organisers expect: its labels, its sample, and how they parse it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.downloads.traits import Traits, choose_option

CLASS_LABELS: dict[str, list[list[Any]]] = {  # Of two classes, the second is the positive one.
    "numbers": [[]],
    "0/1": [[0, 1]],
    "True/False": [[False, True]],
    "yes/no": [["no", "yes"], ["No", "Yes"], ["N", "Y"]],
    "F/M": [["M", "F"], ["F", "M"]],
    "multi_word": [
        ["Very Low", "Low", "Medium", "High", "Very High"],
        ["non functional", "functional needs repair", "functional", "like new", "new"],
        ["Normal Weight", "Overweight Level I", "Overweight Level II", "Obese I", "Obese II"],
    ],
    "zero_padded": [["007", "010", "042", "100", "205"], ["01", "02", "03", "04", "05"]],
    "class_numbers": [[1, 2, 3, 4, 5], [0, 1, 2, 3, 4], [2, 5, 10, 20, 50]],
}


class InvalidSubmissionError(ValueError):
    """The organisers would reject the submission."""


@dataclass(frozen=True)
class SubmissionSpec:
    """The columns and labels of a valid submission."""

    layout: str
    id_column: str
    value_column: str
    classes: list[Any]
    has_probabilities: bool

    def build_sample(self, ids: pd.Series) -> pd.DataFrame:
        """Return the sample submission for the test rows `ids`."""
        sample = pd.DataFrame({self.id_column: ids.to_numpy()})
        if not self.has_probabilities:
            return sample.assign(**{self.value_column: self.classes[0] if self.classes else 0})
        uniform = round(1 / len(self.classes), 4)
        if self.layout == "one_column":
            return sample.assign(**{self.value_column: uniform})
        if self.layout == "column_per_class":
            return sample.assign(**dict.fromkeys(sorted(map(str, self.classes)), uniform))
        sample = sample.merge(pd.DataFrame({"class": self.classes}), how="cross")
        if self.layout == "long_composed_id":
            sample = join_columns(sample).to_frame(self.id_column)
        return sample.assign(**{self.value_column: uniform})

    def parse_predictions(self, submission: pd.DataFrame, ids: pd.Series) -> np.ndarray:
        """Return a number, a class index or a row of class probabilities for each of `ids`.

        `submission` holds strings. Raises `InvalidSubmissionError` if its columns or keys differ
        from the sample's, or if a value is no number or no label of train.
        """
        sample = self.build_sample(ids).astype(str)
        if list(submission) != list(sample):
            raise InvalidSubmissionError(f"Columns {list(submission)}, expected {list(sample)}.")
        keys = [self.id_column, "class"] if self.layout == "long" else [self.id_column]
        if sorted(join_columns(submission[keys])) != sorted(join_columns(sample[keys])):
            raise InvalidSubmissionError(f"The values of {keys} differ from the sample's.")
        aligned = sample[keys].merge(submission, on=keys, how="left")
        labels = [str(label) for label in self.classes]
        values = aligned[labels if self.layout == "column_per_class" else [self.value_column]]
        if labels and not self.has_probabilities:
            parsed = values.map(lambda label: labels.index(label) if label in labels else np.nan)
        else:
            parsed = values.apply(pd.to_numeric, errors="coerce")
        is_valid = np.isfinite(parsed.to_numpy(float))
        if not is_valid.all():
            raise InvalidSubmissionError(f"Invalid value {values.to_numpy()[~is_valid][0]!r}.")
        matrix = parsed.to_numpy(float).reshape(len(ids), -1)
        if not self.has_probabilities:
            return matrix[:, 0]
        return np.hstack([1 - matrix, matrix]) if self.layout == "one_column" else matrix


def join_columns(table: pd.DataFrame) -> pd.Series:
    """Return the values of each row, joined by underscores."""
    first, *others = (table[name].astype(str) for name in table)
    return first.str.cat(others, sep="_") if others else first


def draw_submission_spec(
    rng: Generator, traits: Traits, target_column: str, class_count: int
) -> SubmissionSpec:
    """Return the specification of a submission with the labels and the layout of `traits`."""
    classes = choose_option(rng, CLASS_LABELS[traits.labels])[:class_count]
    has_probabilities = traits.metric in ("auc", "logloss")
    value_column = target_column
    if traits.sample_layout.startswith("long"):
        value_column = "probability"
    elif traits.labels == "F/M" and has_probabilities:
        value_column = choose_option(rng, ["prob_{}", "{}", "sex_{}"]).format(classes[1])
    id_column = choose_option(rng, ["id", "ID", "row_id", "Id"])
    return SubmissionSpec(traits.sample_layout, id_column, value_column, classes, has_probabilities)
