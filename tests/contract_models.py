"""The models that the contract and leak tests cover."""

import re
from pathlib import Path

from outfold import models
from outfold.models.presets import Standard


def load_documented_model():
    """Return an instance of the example under "Add a model" in CONTRIBUTING.md."""
    page = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text("utf-8")
    namespace = {name: getattr(models, name) for name in models.__all__}
    exec(re.search(r"## Add a model.*?```text\n(.*?)```", page, re.S)[1], namespace)
    return namespace["Tree"]()


def get_default_settings(model, shape):
    """Return the first preset of a `Standard` model, or the first settings of any other."""
    candidates = model.presets(shape) if isinstance(model, Standard) else model.portfolio(shape)
    return next(iter(candidates.values()))


CONTRACT_MODELS = list({m.name: m for m in (load_documented_model(), *models.STANDARD)}.values())
