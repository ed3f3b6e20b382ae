"""PetFinder.my: how fast is a pet adopted, from 0 (the same day) to 4 (not in 100 days)?"""

from competitions.petfinder.baselines import BASELINES
from competitions.petfinder.demo import write_demo
from competitions.petfinder.features import build_features
from competitions.petfinder.listings import listings
from competitions.petfinder.models import MODELS
from competitions.petfinder.vision import list_photos
from outfold import Competition, Download, Task, script


def load(data: Download) -> Task:
    test = data.test("test.csv")
    return Task(
        train=listings(data.train("train.csv")),
        test=None if test is None else listings(test),
        sample=data.sample("sample_submission.csv"),
        id="PetID",
        target="AdoptionSpeed",
        classes=range(5),
        metric="qwk",
        group="RescuerID",  # No rescuer is in both train and test, so none may span two folds.
    )


competition = Competition(
    load=load,
    features=build_features,
    models=MODELS,
    baselines=BASELINES,
    budget=120,
    also=["accuracy"],
    photos=list_photos,
    demo=write_demo,
    real_data=(
        "For the real data, accept the rules at kaggle.com/c/petfinder-adoption-prediction, "
        "download the zip and pass it with --data."
    ),
    slug="petfinder-adoption-prediction",
    notebook_only=True,
    shipped=True,
)

if __name__ == "__main__":
    script(__file__)
