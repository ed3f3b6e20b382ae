"""What the search tries, and in what order."""

import json
from dataclasses import replace
from types import SimpleNamespace

import optuna
import pytest

from outfold.models import STANDARD, LightGBM, Shape
from outfold.models.engineered import Engineered
from outfold.models.neural import Neural
from outfold.models.presets import ORDERS
from outfold.search import Proposer, Recipe, State, Trial
from outfold.search.pace import Pace
from outfold.search.proposals import portfolio
from outfold.support.clock import Clock
from tests.contract_models import CONTRACT_MODELS

SHAPE = Shape(5000, 20, 1, "squared")
SHAPES = [
    SHAPE,
    replace(SHAPE, loss="binary"),
    replace(SHAPE, loss="multiclass", outputs=5),
    replace(SHAPE, text=True),
    replace(SHAPE, forecasts=True),
]


def test_the_learned_orders_have_every_preset_and_no_other():
    offered = {
        name for shape in SHAPES for model in CONTRACT_MODELS for name in model.offered(shape)
    }
    orders = json.loads(ORDERS.read_text())
    assert len(orders) == len(SHAPES)
    assert [sorted(order) for order in orders.values()] == [sorted(offered)] * len(SHAPES)


def test_optuna_starts_from_the_preset_that_did_best():
    model = Engineered()
    recipes = portfolio([model], SHAPE)
    best = Recipe(model.name, model.presets(SHAPE)["smooth"])
    proposer = Proposer([], [model], SHAPE)
    for number, recipe in enumerate(recipes):
        score = {0: float(recipe == best)}
        proposer.tell(Trial(number, recipe, state=State.FINISHED, fold_scores=score))
    asked = [proposer.ask(100 + number, lambda _: True).recipe for number in range(30)]
    kept = [recipe.settings["steps"] == best.settings["steps"] for recipe in asked]
    assert sum(kept) > 15
    assert len({recipe.settings["share"] for recipe in asked}) == 30


@pytest.mark.parametrize(("outputs", "is_booster"), [(3, True), (400, False)])
def test_the_first_trial_gives_way_to_a_quicker_one_where_it_would_be_slow(outputs, is_booster):
    shape = replace(SHAPE, loss="multiclass", outputs=outputs)
    plan = SimpleNamespace(fits=range(5), pilots=range(2))
    problem = SimpleNamespace(shape=shape, plan=plan, models={m.name: m for m in STANDARD})
    first = Pace(problem, Clock(15), slots=2).first(portfolio(STANDARD, shape))
    assert (first.model == LightGBM.name) == is_booster


def test_a_preset_that_is_too_slow_gives_its_turn_to_another_seed_of_a_leader():
    short, long, longest = (Recipe("neural", {"updates": count}) for count in (10, 100, 1000))
    proposer = Proposer([short, long, longest, Recipe("linear", {})], [Neural()], SHAPE)

    def ask(number):
        return proposer.ask(number, lambda recipe: recipe.settings.get("updates", 0) < 100)

    def finish(trial):
        proposer.tell(replace(trial, state=State.FINISHED, fold_scores={0: 1.0}))

    finish(ask(0))
    finish(second := ask(1))
    assert second.recipe.settings == {"updates": 10, "seed": 1}
    assert ask(2).model == "linear"


def test_a_search_logs_nothing_and_restores_the_optuna_verbosity(caplog, monkeypatch):
    logger = optuna.logging.get_logger("optuna")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    with caplog.at_level(optuna.logging.DEBUG, logger.name):
        proposer = Proposer([], [LightGBM()], SHAPE)
        trial = proposer.ask(0, lambda _: True)
        proposer.tell(replace(trial, state=State.FINISHED, fold_scores={0: 1.0}))
        assert optuna.logging.get_verbosity() == optuna.logging.DEBUG
    assert caplog.messages == []
