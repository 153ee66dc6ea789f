"""The search for the fairest scorecard within a budget.

Gamma doubles until the budget is well overspent. Each solution is checked on the validation
people, and the fairest is kept that holds the budget and the promises. Nothing here is random.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from redress_jax.metrics.trace import Check, Trace
from redress_jax.metrics.utility import Utility
from redress_jax.scorecard.problem import Candidate, Problem
from redress_jax.scorecard.promises import Limit
from redress_jax.scorecard.sample import Sample

GAMMAS = 0.04 * 2.0 ** np.arange(10)  # Beyond the last, the solution hardly changes.
SOLVES_PER_GAMMA = 4  # at most; each sees the limits that the one before it exceeded
BISECTIONS = 5  # between the last solution within the budget and the next
TRACED_LOSS = 0.04  # The report shows what other budgets would buy, up to this utility.
MIN_GAIN = 0.001  # A smaller share of the model's unfairness is not worth a change.

Term = Callable[[Candidate], np.ndarray]
"""From the last solution to the matrix of the term that gamma weighs."""


class Trial(NamedTuple):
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
        reference = reference_check(self.problem.sample)
        first = self._trial(self.build(self.problem.rescaled(start)), 0, 0.0)
        trials: list[Trial] = []
        for term in terms:
            path = [first, *self._path(first.candidate, term, len(trials))]
            trials += [*path[1:], *self._refined(path)]
        allowed = [trial for trial in [first, *trials] if self._is_allowed(trial.check)]
        best = min(allowed, key=lambda trial: trial.unfairness, default=None)
        checks = [trial.check for trial in trials]
        if best is None or best.unfairness >= (1 - MIN_GAIN) * to_beat:
            return None, Trace((reference, *checks), reference)
        if best is first:
            checks.insert(0, first.check)
        return best.candidate, Trace((reference, *checks), best.check)

    def _path(self, last: Candidate, term: Term, earlier: int) -> Iterator[Trial]:
        problem = self.problem
        budget = problem.promises.max_utility_drop / 100
        floor = self._reference.value - max(TRACED_LOSS, 2 * budget)
        limits: dict[Hashable, Limit] = {}
        for count, gamma in enumerate(GAMMAS.tolist(), earlier + 1):
            fairness = gamma * term(last)
            for _ in range(SOLVES_PER_GAMMA):
                limits = problem.limits_near(last, limits)
                last = self.build(problem.solve(last, fairness, limits))
                trial = self._trial(last, count, gamma)
                is_overspent = trial.check.utility < self._reference.value - budget
                if not trial.check.refused or is_overspent:
                    break
            yield trial
            if trial.check.utility < floor:
                return

    def _refined(self, path: list[Trial]) -> list[Trial]:
        """A fairer mixture of the best of `path` and the next, to spend the whole budget."""
        allowed = [place for place, trial in enumerate(path) if self._is_allowed(trial.check)]
        place = min(allowed, key=lambda place: path[place].unfairness, default=len(path) - 1)
        if place + 1 == len(path):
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

    def _trial(self, candidate: Candidate, count: int, gamma: float) -> Trial:
        sample = self.problem.sample
        utility = sample.utility(candidate.results)
        ratio = sample.gap_ratio(candidate.results)
        is_refused = not self.problem.promises.are_kept(candidate.results)
        error = utility.error_against(self._reference)
        check = Check(max(count, 1), gamma, utility.value, -ratio, error, is_refused)
        return Trial(candidate, check, self.unfairness(candidate, ratio))

    def _is_allowed(self, check: Check) -> bool:
        # The best of many noisy checks flatters, so a standard error of the budget is held back.
        budget = self.spent * self.problem.promises.max_utility_drop / 100
        return not check.refused and check.utility - check.error >= self._reference.value - budget

    @cached_property
    def _reference(self) -> Utility:
        return self.problem.sample.utility(self.problem.sample.scores)


def reference_check(sample: Sample) -> Check:
    """That of the given outputs."""
    return Check(0, 0.0, sample.utility(sample.scores).value, -sample.gap_ratio(sample.scores), 0.0)
