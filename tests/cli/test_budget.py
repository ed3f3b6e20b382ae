"""`--budget` on a simulated clock, which only feature building and model fits advance."""

from concurrent.futures import Future
from contextlib import nullcontext

import pytest

from outfold.search import loop
from outfold.support.clock import Clock
from outfold.workflow import experiment, searching

BUDGET = 30


class SimulatedPool:
    """A single worker whose fits take `seconds_by_model` on the simulated clock."""

    slots = 1

    def __init__(self):
        self.now, self.problem, self.seconds_by_model, self.jobs = 0.0, None, {}, {}

    def open_pool(self, problem, cluster):
        self.problem = problem
        return nullcontext(self)

    def submit(self, job):
        start_time = max([self.now, *(end_time for _, end_time in self.jobs.values())])
        self.jobs[future := Future()] = job, start_time + self.seconds_by_model[job.model]
        return future

    def wait_for_jobs(self, futures, timeout, return_when):
        future, (job, end_time) = next(iter(self.jobs.items()))
        self.now = min(end_time, self.now + timeout)
        if self.now < end_time:
            return set(), set(futures)
        del self.jobs[future]
        future.set_result(self.problem.run(job)._replace(seconds=self.seconds_by_model[job.model]))
        return {future}, set(futures) - {future}


@pytest.fixture
def pool(monkeypatch):
    pool = SimulatedPool()
    monkeypatch.setattr(searching, "open_pool", pool.open_pool)
    monkeypatch.setattr(loop, "wait", pool.wait_for_jobs)
    monkeypatch.setattr(Clock, "elapsed", lambda clock: pool.now)
    return pool


def test_the_search_abandons_a_slow_fit_in_time_to_write_the_submission(cli, mine, pool):
    pool.seconds_by_model = {"splines": 0.5, "linear": 600}
    run = cli.json("mine", "--models", "splines,linear", "--folds", 2, "--budget", BUDGET)
    assert "linear" in {job.model for job, _ in pool.jobs.values()}
    assert BUDGET - 2 < pool.now < BUDGET - 0.5
    assert run["cv"] < 0.4


@pytest.mark.parametrize("feature_seconds", [0, 15])
def test_the_search_uses_the_time_that_the_features_leave(
    cli, mine, pool, monkeypatch, feature_seconds
):
    build_features = experiment.features_of

    def build_features_slowly(*arguments):
        pool.now += feature_seconds
        return build_features(*arguments)

    monkeypatch.setattr(experiment, "features_of", build_features_slowly)
    pool.seconds_by_model = {"linear": 1}
    cli("mine", "--models", "linear", "--folds", 2, "--budget", BUDGET)
    assert 0.8 * BUDGET < pool.now < BUDGET
