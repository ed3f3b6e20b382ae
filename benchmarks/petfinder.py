"""PetFinder on the real data: petfinder.py BENCHMARK FOLDER, with the download unpacked there."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cases import read_text
from harness import described, dispatch, workspace
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import GroupKFold, StratifiedKFold


def _with_tables(data: str, folder: Path, train: pd.DataFrame, test: pd.DataFrame) -> Path:
    """The download's JSON files, with other tables."""
    folder.mkdir()
    for source in Path(data).resolve().glob("t*_*/"):
        (folder / source.name).symlink_to(source)
    train.to_csv(folder / "train.csv", index=False)
    test.drop(columns="AdoptionSpeed", errors="ignore").to_csv(folder / "test.csv", index=False)
    return folder


def cold(data: str, *seeds: str) -> None:
    """The default run with a cold cache, on three fold seeds."""
    scores = []
    for seed in seeds or range(3):
        with workspace() as space:
            run = space.measured("petfinder", "--data", data, "--fold-seed", seed)
            again = space.home / "again.csv"
            space.text("predict", "petfinder", "--out", again)
            written, sample = read_text(again), read_text(Path(data, "test/sample_submission.csv"))
            same = again.read_bytes() == Path(run["submission"]).read_bytes()
            print(f"fold seed {seed}: {described(run)}; predict writes the same file: {same}")
            print(
                f"  {list(written)}, {len(written)} rows, answers {sorted(set(written.iloc[:, 1]))},"
            )
            print(f"  the sample's ids in its order: {written.PetID.equals(sample.PetID)}")
            scores.append(run["cv"])
    print(f"mean: {np.mean(scores):.4f}")


def unseen(data: str) -> None:
    """Train on two of three rescuer-disjoint parts for 60 s, and predict the third."""
    pets = read_text(Path(data, "train/train.csv"))
    answers, reported = pd.Series(0, pets.PetID), []
    for known, held in GroupKFold(3, shuffle=True, random_state=0).split(
        pets, groups=pets.RescuerID
    ):
        with workspace() as space:
            folder = _with_tables(data, space.home / "cut", pets.iloc[known], pets.iloc[held])
            run = space.measured("petfinder", "--data", folder, "--budget", 60)
            given = read_text(Path(run["submission"]))
            answers[given.PetID] = given.AdoptionSpeed.astype(int).to_numpy()
            reported.append(run["cv"])
            print(f"reported: {described(run)}")
    pooled = cohen_kappa_score(pets.AdoptionSpeed.astype(int), answers, weights="quadratic")
    print(f"pooled on unseen rescuers: {pooled:.4f}; mean reported CV: {np.mean(reported):.4f}")


def shuffled(data: str) -> None:
    """With shuffled labels the interval must hold 0."""
    pets, test = (read_text(Path(data, part, f"{part}.csv")) for part in ("train", "test"))
    pets["AdoptionSpeed"] = np.random.default_rng(0).permutation(pets.AdoptionSpeed)
    with workspace() as space:
        folder = _with_tables(data, space.home / "shuffled", pets, test)
        print(described(space.measured("petfinder", "--data", folder, "--budget", 60)))


def sources(data: str) -> None:
    """One search, then its members again with no change, with fewer sources, pruned, and with the
    texts' embeddings."""
    variants = {
        "unchanged, fits cached": [],
        "table alone": ["--drop", "sentiment,text,vision,rescuer"],
        "+ rescuer": ["--drop", "sentiment,text,vision"],
        "+ sentiment": ["--drop", "text,vision"],
        "+ text": ["--drop", "vision"],
        "pruned": ["--prune"],
        "embedded": ["--embed"],
    }
    with workspace() as space:
        print(f"all: {described(space.measured('petfinder', '--data', data, '--name', 'all'))}")
        for name, options in variants.items():
            run = space.measured("petfinder", "--like", "all", "--whole", *options)
            print(f"{name}: {described(run)}; against all: {run['difference']}")
            if pruned := space.manifest(run)["pruned"]:
                print(f"  most folds dropped {len(pruned)} columns")


def baselines(data: str) -> None:
    """The write-up's models with and without image metadata, on grouped and on random folds."""
    pets = read_text(Path(data, "train/train.csv"))
    splits = StratifiedKFold(10, shuffle=True, random_state=0).split(pets, pets.AdoptionSpeed)
    for fold, (_, held) in enumerate(splits):
        pets.loc[held, "fold"] = fold
    with workspace() as space:
        pets[["PetID", "fold"]].to_csv(space.home / "random.csv", index=False)
        two, random = (
            ["--models", "bagging,gradient-boosting"],
            ["--folds", space.home / "random.csv"],
        )
        variants = {
            "grouped, with image metadata": ["--models", "baselines"],
            "grouped, without": [*two, "--drop", "vision"],
            "random, with image metadata": [*two, *random],
            "random, without": [*two, *random, "--drop", "vision"],
        }
        for name, options in variants.items():
            run = space.measured("petfinder", "--data", data, *options)
            print(f"{name} ({run['wall']:.0f} s):")
            for model in space.manifest(run)["models"]:
                print(
                    f"  {model['model']}: {described(model)}, accuracy {model['also']['accuracy']:.4f}"
                )


def budgets(data: str, *seconds: str) -> None:
    """Kappa for each budget, with a cold cache."""
    for budget in seconds or (30, 600):
        with workspace() as space:
            run = space.measured("petfinder", "--data", data, "--budget", budget)
            print(f"{budget} s: {described(run)}")


def photos(data: str, *models: str) -> None:
    """Photos a second on eight copies of the first 40, and whether embeddings tell cats from dogs."""
    from outfold.features.pretrained.photos import describe_photos
    from outfold.tables import File

    kinds = read_text(Path(data, "train/train.csv")).set_index("PetID").Type
    paths = sorted(Path(data, "train_images").glob("*.jpg"))[:40]
    pets = np.array([path.stem.rpartition("-")[0] for path in paths])
    with workspace() as space:
        os.environ["OUTFOLD_HOME"] = str(space.home)
        (space.home / "torn.jpg").write_bytes(paths[0].read_bytes()[:900])
        files = [File(f"{i}-{path.name}", str(path)) for i in range(8) for path in paths]
        files.append(File.at(space.home / "torn.jpg"))
        for model in models or ("facebook/dinov2-small", "microsoft/resnet-50"):
            describe_photos([File("first.jpg", str(paths[0]))], model)
            started = time.monotonic()
            found, new = describe_photos(files, model)
            print(
                f"{model}: {new / (time.monotonic() - started):.1f} photos a second, with loading the model"
            )
            print(
                f"  torn photo skipped: {found[-1] is None}; new the second time: {describe_photos(files, model)[1]}"
            )
            vectors, again = (np.array(found[start : start + 40])[:, 4:] for start in (0, 40))
            print(f"  largest difference in another batch: {np.abs(vectors - again).max():.1g}")
            likeness = np.where(pets[:, None] == pets, -1, np.corrcoef(vectors))
            same = kinds[pets].to_numpy() == kinds[pets[likeness.argmax(1)]].to_numpy()
            print(f"  the nearest other pet is of the same species for {same.sum()} of {len(same)}")


if __name__ == "__main__":
    dispatch(cold, unseen, shuffled, sources, baselines, budgets, photos)
