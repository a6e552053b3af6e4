"""The posterior of the rule model: what each rule gains, and how sure that is."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.linalg  # noqa: F401  It loads a BLAS of its own, which the controller has to find.
from scipy.special import expit, ndtr
from threadpoolctl import ThreadpoolController

from puzzletune.optimization.gepa_search.priors import PRIORS
from puzzletune.optimization.gepa_search.words import Array

BLAS = ThreadpoolController().select(user_api="blas")
"""The matrices are small, and on a busy machine more than one thread makes them far slower."""
_SMALLEST_SCOPE = 1e-3
"""A failure that a search came across stands for at least this share of the tasks."""
_ALL = slice(None)
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


@dataclass(frozen=True)
class Covariance:
    """The covariance of the rules' effects, as that of the prior less what the rollouts explain.

    Each pair has the effects everywhere first, and the effects in scope second.
    """

    priors: tuple[Array, Array]
    regressions: tuple[Array, Array]
    """How the effects move with the terms that the rollouts measure."""
    explained: Array
    """How much of those terms' covariance the rollouts have removed."""

    def of_sums(self, everywhere: Array, in_scope: Array) -> Array:
        """The covariance of the rules' weighted sums of their two effects."""
        weights = everywhere[:, None], in_scope[:, None]
        moves = np.hstack([w * each for w, each in zip(weights, self.regressions, strict=True)])
        total: Array = -(moves @ self.explained) @ moves.T
        for weight, prior in zip(weights, self.priors, strict=True):
            total += weight * prior * weight.T
        return total

    def of_total_everywhere(self, weights: Array) -> float:
        """The variance of a weighted total of the effects everywhere."""
        moves = weights @ self.regressions[0]
        explained = moves @ self.explained[: len(moves), : len(moves)] @ moves
        return float(weights @ self.priors[0] @ weights - explained)

    @property
    def learned_everywhere(self) -> Array:
        """How far the rollouts have lowered the variance of each effect everywhere."""
        moves = self.regressions[0]
        size = moves.shape[1]
        learned: Array = (moves @ self.explained[:size, :size] * moves).sum(1)
        return learned


@dataclass(frozen=True)
class Estimates:
    level: float
    task_effects: Array
    task_variances: Array
    everywhere: Array
    """Each rule's effect on all tasks, in log-odds."""
    in_scope: Array
    """Each rule's further effect on the tasks that it touches."""
    covariance: Covariance
    scopes: Array
    kinds: Sequence[str]
    support: Array
    """From 0 to 1: how far the failures themselves bear a habit out."""

    @cached_property
    def facts(self) -> frozenset[int]:
        """The rules that are narrow, and that may win without having been run."""
        return frozenset(n for n, kind in enumerate(self.kinds) if PRIORS[kind].is_fact)

    @cached_property
    def gains(self) -> Array:
        """What each rule adds to the mean score, to the first order."""
        everywhere, in_scope = self._slopes
        return everywhere * self.everywhere + in_scope * self.in_scope

    @cached_property
    def deviations(self) -> Array:
        """The standard deviation of each rule's gain."""
        return np.sqrt(self._gain_covariance.diagonal())

    def draw(self, random: np.random.Generator) -> Array:
        """Gains that the rules may have, drawn from the posterior."""
        noise: Array = self._correlation_root @ random.standard_normal(len(self.gains))
        return self.gains + self.deviations * noise

    def chance_better(self, one: Collection[int], other: Collection[int]) -> float:
        """On the same tasks. Rules that both hold cancel out."""
        contrast = np.zeros(len(self.gains))
        contrast[list(one)] += 1
        contrast[list(other)] -= 1
        spread = math.sqrt(max(float(contrast @ self._gain_covariance @ contrast), 1e-18))
        return float(ndtr(contrast @ self.gains / spread))

    def scores(self, rules: Collection[int], tasks: list[int] | slice = _ALL) -> Array:
        """The expected score on each task, of a candidate with these rules."""
        return self._mean(expit(self._odds(rules, tasks)))

    def noise(self, rules: Collection[int]) -> Array:
        """The expected p * (1 - p) on each task: how much a rollout there says about the rules."""
        chances = expit(self._odds(rules))
        return self._mean(chances * (1 - chances))

    def _odds(self, rules: Collection[int], tasks: list[int] | slice = _ALL) -> Array:
        """For each task, at the nodes that its uncertain difficulty is averaged over."""
        held = np.zeros(len(self.scopes))
        held[list(rules)] = 1
        odds = self.level + held @ self.everywhere + held * self.in_scope @ self.scopes[:, tasks]
        odds += self.task_effects[tasks]
        spread: Array = odds[:, None] + np.sqrt(self.task_variances[tasks])[:, None] * _NODES
        return spread

    @staticmethod
    def _mean(at_nodes: Array) -> Array:
        mean: Array = at_nodes @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
        return mean

    @cached_property
    def _slopes(self) -> tuple[Array, Array]:
        """How the mean score changes with each effect, on the way up from the baseline."""
        chances = expit(self._odds(()) + 1)
        slopes = self._mean(chances * (1 - chances)).clip(0.01)
        local = np.array([PRIORS[kind].local for kind in self.kinds], dtype=bool)
        in_scope = (self.scopes @ slopes / len(slopes)).clip(_SMALLEST_SCOPE * slopes.mean())
        return slopes.mean() * ~local, in_scope

    @cached_property
    def _gain_covariance(self) -> Array:
        with BLAS.limit(limits=1):
            return self.covariance.of_sums(*self._slopes)

    @cached_property
    def _correlation_root(self) -> Array:
        correlation = self._gain_covariance / np.outer(self.deviations, self.deviations)
        np.fill_diagonal(correlation, 1 + 1e-6)
        with BLAS.limit(limits=1):
            return np.asarray(np.linalg.cholesky(correlation), dtype=float)
