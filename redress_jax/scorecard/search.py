"""The search for the fairest scorecard within a budget.

Gamma doubles until the budget is well overspent. Each solution is checked on the validation
people, and the fairest is kept that holds the budget and the promises. Nothing here is random.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from redress_jax.metrics.trace import Check, Trace
from redress_jax.metrics.utility import Utility
from redress_jax.scorecard.problem import Candidate, Problem
from redress_jax.scorecard.promises import Limit
from redress_jax.scorecard.sample import Sample

GAMMAS = 0.04 * 2.0 ** np.arange(10)  # Beyond the last, the solution hardly changes.
SOLVES_PER_GAMMA = 4  # at most; each sees the limits that the one before it exceeded
BISECTIONS = 5  # between the last solution within the budget and the next
TRACED_LOSS = 0.04  # The report shows what other budgets would buy, up to this loss of utility.
MIN_GAIN = 0.001  # The model is left as it is unless at least this share of its unfairness goes.

Term = Callable[[Candidate], np.ndarray]
"""From the last solution to the matrix of the term that gamma weighs."""


class Trial(NamedTuple):
    """A candidate with its figures on the validation people."""

    candidate: Candidate
    check: Check
    unfairness: float


@dataclass(frozen=True, eq=False)
class Search:
    problem: Problem
    build: Callable[[np.ndarray], Candidate]  # from weights
    # From a candidate and its peer-gap ratio to what the search minimises.
    unfairness: Callable[[Candidate, float], float]
    spent: float = 1.0  # the share of the budget that may be spent

    def run(
        self, start: np.ndarray, terms: Sequence[Term], to_beat: float
    ) -> tuple[Candidate | None, Trace]:
        """The fairest candidate, if its unfairness is below `to_beat`, on a path for each term."""
        # The products are small, so further threads would mostly spin while they wait.
        with threadpool_limits(1, "blas"):
            return self._run(start, terms, to_beat)

    def _run(
        self, start: np.ndarray, terms: Sequence[Term], to_beat: float
    ) -> tuple[Candidate | None, Trace]:
        reference = reference_check(self.problem.sample)
        start_candidate = self.build(self.problem.rescaled(start))
        first = self._trial(start_candidate, number=1, gamma=0.0)
        trials: list[Trial] = []
        for term in terms:
            path = list(self._path(start_candidate, term, first_number=len(trials) + 1))
            trials += path
            trials += self._refined([first, *path])

        allowed = [trial for trial in [first, *trials] if self._is_allowed(trial.check)]
        best = min(allowed, key=lambda trial: trial.unfairness, default=None)
        checks = [trial.check for trial in trials]
        if best is None or best.unfairness >= (1 - MIN_GAIN) * to_beat:
            return None, Trace((reference, *checks), chosen=reference)
        if best is first:
            checks.insert(0, first.check)
        return best.candidate, Trace((reference, *checks), chosen=best.check)

    def _path(self, last: Candidate, term: Term, first_number: int) -> Iterator[Trial]:
        """A trial for each gamma, each solved from the one before, until utility is far too low."""
        budget = self.problem.promises.max_utility_drop / 100
        least_allowed = self._reference.value - budget
        least_traced = self._reference.value - max(TRACED_LOSS, 2 * budget)
        limits: dict[Hashable, Limit] = {}
        for number, gamma in enumerate(GAMMAS.tolist(), first_number):
            fairness = gamma * term(last)
            for _ in range(SOLVES_PER_GAMMA):
                limits = self.problem.limits_near(last, limits)
                weights = self.problem.solve(last, fairness, limits)
                last = self.build(weights)
                trial = self._trial(last, number, gamma)
                # Another solve may mend a broken promise, but not the budget.
                is_overspent = trial.check.utility < least_allowed
                if not trial.check.refused or is_overspent:
                    break
            yield trial
            if trial.check.utility < least_traced:
                return

    def _refined(self, path: list[Trial]) -> list[Trial]:
        """A fairer mixture of the best of `path` and the next, to spend the whole budget."""
        allowed = [place for place, trial in enumerate(path) if self._is_allowed(trial.check)]
        if not allowed:
            return []
        place = min(allowed, key=lambda place: path[place].unfairness)
        if place == len(path) - 1:
            return []
        best = path[place]
        beyond = path[place + 1]
        for _ in range(BISECTIONS):
            weights = (best.candidate.weights + beyond.candidate.weights) / 2
            gamma = (best.check.gamma + beyond.check.gamma) / 2
            middle = self._trial(self.build(weights), beyond.check.epoch, gamma)
            if self._is_allowed(middle.check) and middle.unfairness < best.unfairness:
                best = middle
            else:
                beyond = middle
        return [] if best is path[place] else [best]

    def _trial(self, candidate: Candidate, number: int, gamma: float) -> Trial:
        sample = self.problem.sample
        utility = sample.utility(candidate.results)
        ratio = sample.gap_ratio(candidate.results)
        check = Check(
            epoch=number,
            gamma=gamma,
            utility=utility.value,
            fairness=-ratio,
            error=utility.error_against(self._reference),
            refused=not self.problem.promises.are_kept(candidate.results),
        )
        return Trial(candidate, check, self.unfairness(candidate, ratio))

    def _is_allowed(self, check: Check) -> bool:
        budget = self.spent * self.problem.promises.max_utility_drop / 100
        # The best of many noisy checks flatters, so a standard error of the budget is held back.
        sure_utility = check.utility - check.error
        is_within_budget = sure_utility >= self._reference.value - budget
        return is_within_budget and not check.refused

    @cached_property
    def _reference(self) -> Utility:
        sample = self.problem.sample
        return sample.utility(sample.scores)


def reference_check(sample: Sample) -> Check:
    """That of the given outputs."""
    utility = sample.utility(sample.scores)
    ratio = sample.gap_ratio(sample.scores)
    return Check(epoch=0, gamma=0.0, utility=utility.value, fairness=-ratio, error=0.0)
