"""The write-up's pictures, for a forward search on all training rows."""

from collections.abc import Iterator

from outfold.report import Section, Subject
from outfold.selection import pictures
from outfold.selection.labelled import Labelled
from outfold.selection.study import Study


def sections(subject: Subject) -> Iterator[Section]:
    dataset, table = subject.loaded.dataset, subject.table
    truth = dataset.truth[subject.rows]
    labels = truth.argmax(1) if truth.shape[1] > 1 else truth[:, 0].astype(int)
    data = Labelled(table.to_numpy(float), labels, dataset.target.classes, list(table))
    data = data.take(slice(None, None, 1 + len(table) // 10_000))
    selection = Study().select(data.x, data.labels)
    text = "Forward search, unscaled. The peak is optimistic, because the search chose it."
    yield Section("Accuracy by level", text, pictures.by_level(selection))
    text = "The classes part along the chosen features, and mix along the others."
    yield Section("What was chosen", text, pictures.best_against_irrelevant(selection, data))
