"""Estimates what each rule does, from the rollouts of all the candidates that hold it.

For a rollout of candidate c on task t, with a score y from 0 to 1:

    E[y] = p = sigmoid(a + u[t] + the sum of b[r] over the rules r of c)
    Var[y] = phi * p * (1 - p)
    u[t] ~ Normal(0, tau^2)
    b ~ Normal(m, sigma^2 * (rho * S + (1 - rho) * I + kappa))

S holds the similarities of the rules' words, so that similar advice shares some credit. phi is 1
for pass or fail, and less for graded scores; it and tau are estimated from the scores. The
posterior is a Gaussian at the mode (Laplace's approximation). A task that is always or never
solved has p near 1 or 0, so its rollouts say next to nothing about any rule.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtr

Array = NDArray[np.float64]

RULE_DEVIATION = 0.7
"""sigma, in log-odds."""
SHARED_BY_WORDS = 0.5
"""rho."""
SHARED_BY_ALL = 0.1
"""kappa. It lets the rollouts show whether this reflection model's advice tends to help."""
TASK_DEVIATION = 2.0
"""The first guess of tau."""
MEAN_ADDITION, MEAN_DELETION = 0.1, -0.2
"""m. Advice answers a real failure, while a line of the baseline was put there for a reason."""
MEAN_SUPPORT = 0.3
"""Added to m for advice on a cause that was diagnosed again and again."""
_LEVEL_DEVIATION = 3.0
_GUESS_WEIGHT = 6
"""How many observations the first guesses of tau and phi are worth."""
_ROUNDS, _NEWTON_STEPS = 3, 3
_LONGEST_STEP = 2.0
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(9)


@dataclass(frozen=True)
class Estimates:
    level: float
    effects: Array
    first_wordings: Sequence[int]
    """For each rule, the rule that stands for its advice."""
    covariance: Array
    """Of the rules' effects."""
    task_effects: Array
    task_variances: Array

    @cached_property
    def deviations(self) -> Array:
        return np.sqrt(self.covariance.diagonal())

    def draw(self, random: np.random.Generator) -> Array:
        """Effects that the rules may have, drawn from the posterior."""
        noise: Array = np.linalg.cholesky(self.covariance) @ random.standard_normal(
            len(self.effects)
        )
        return self.effects + noise

    def advice(self, rules: Iterable[int]) -> list[int]:
        """Advice that is given twice counts once."""
        return sorted({self.first_wordings[rule] for rule in rules})

    def lift(self, rules: Collection[int]) -> float:
        """A candidate's gain over the baseline, in log-odds."""
        return float(self.effects[self.advice(rules)].sum())

    def chance_better(self, one: Collection[int], other: Collection[int]) -> float:
        """On the same tasks. Rules that both hold cancel out."""
        contrast = np.zeros(len(self.effects))
        contrast[self.advice(one)] += 1
        contrast[self.advice(other)] -= 1
        spread = math.sqrt(max(float(contrast @ self.covariance @ contrast), 1e-12))
        return float(ndtr(contrast @ self.effects / spread))

    def scores(self, lift: float) -> Array:
        """The expected score on each task, of a candidate with this lift."""
        return self._over_task_effects(expit, lift)

    def noise(self, lift: float) -> Array:
        """The expected p * (1 - p) on each task: how much a rollout there says about the rules."""
        return self._over_task_effects(lambda odds: expit(odds) * expit(-odds), lift)

    def _over_task_effects(self, function: Callable[[Array], Array], lift: float) -> Array:
        odds = self.level + lift + self.task_effects[:, None]
        odds = odds + np.sqrt(self.task_variances)[:, None] * _NODES
        mean: Array = function(odds) @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
        return mean


def fit(
    holds: Array,
    tasks: NDArray[np.intp],
    scores: Array,
    *,
    task_count: int,
    first_wordings: Sequence[int],
    deletions: Sequence[bool],
    support: Array,
    similarity: Array,
) -> Estimates:
    """One row for each rollout: which rules its candidate `holds`, its task and its score."""
    count, rules = holds.shape
    order = np.argsort(tasks, kind="stable")
    seen, starts, task_of = np.unique(tasks[order], return_index=True, return_inverse=True)
    design, scores = np.column_stack([np.ones(count), holds[order]]), scores[order]

    prior_mean = np.concatenate(
        [[0.0], np.where(deletions, MEAN_DELETION, MEAN_ADDITION + MEAN_SUPPORT * support)]
    )
    correlation = SHARED_BY_WORDS * similarity + (1 - SHARED_BY_WORDS) * np.eye(rules)
    correlation += SHARED_BY_ALL
    precision = np.zeros((rules + 1, rules + 1))
    precision[0, 0] = _LEVEL_DEVIATION**-2
    precision[1:, 1:] = np.linalg.inv(correlation) / RULE_DEVIATION**2

    shared, own = prior_mean.copy(), np.zeros(len(seen))
    tau2, phi = TASK_DEVIATION**2, 1.0
    graded = bool(np.any((scores > 0) & (scores < 1)))
    for round_ in range(_ROUNDS):
        for _ in range(_NEWTON_STEPS):
            p = expit(design @ shared + own[task_of])
            weights, residuals = p * (1 - p) / phi, (scores - p) / phi
            # The tasks' block of the Hessian is diagonal, so it is eliminated first.
            weighted = design * weights[:, None]
            cross = np.add.reduceat(weighted, starts)
            diagonal = cross[:, 0] + 1 / tau2
            slope_own = np.add.reduceat(residuals, starts) - own / tau2
            slope = design.T @ residuals - precision @ (shared - prior_mean)
            hessian = design.T @ weighted + precision - cross.T @ (cross / diagonal[:, None])
            step = np.linalg.solve(hessian, slope - cross.T @ (slope_own / diagonal))
            step_own = (slope_own - cross @ step) / diagonal
            damping = _LONGEST_STEP / max(
                _LONGEST_STEP, np.abs(design @ step + step_own[task_of]).max()
            )
            shared, own = shared + damping * step, own + damping * step_own
        if round_ < _ROUNDS - 1:
            tau2 = _blended(TASK_DEVIATION**2, float((own**2 + 1 / diagonal).sum()), len(seen))
            if graded:
                fitted = float((1 - 1 / (tau2 * diagonal)).clip(0).sum())
                spread = float(((scores - p) ** 2).sum() / (p * (1 - p)).mean())
                phi = min(1.0, _blended(1.0, spread, max(count - fitted, 0.0)))

    task_effects, task_variances = np.zeros(task_count), np.full(task_count, tau2)
    task_effects[seen], task_variances[seen] = own, 1 / diagonal
    covariance = np.linalg.inv(hessian)[1:, 1:].astype(np.float64)
    return Estimates(
        float(shared[0]), shared[1:], first_wordings, covariance, task_effects, task_variances
    )


def _blended(guess: float, total: float, count: float) -> float:
    return (_GUESS_WEIGHT * guess + total) / (_GUESS_WEIGHT + count)
