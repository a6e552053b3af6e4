"""Estimates what each rule does, from the rollouts of all the candidates that hold it.

For a rollout of candidate c on task t, with a score y from 0 to 1:

    E[y] = p = sigmoid(a + u[t] + the sum of g[r] + l[r] * scope[r, t] over the rules r of c)
    Var[y] = phi * p * (1 - p)
    u[t] ~ Normal(0, tau^2)

g is a rule's effect everywhere, and l its further effect on the tasks that it touches. Their priors
depend on the rule's kind. Rules of one kind share a part of each effect, so the rollouts show
whether this reflection model's facts tend to be right and its general advice sound. phi is 1 for
pass or fail, and less for graded scores; it and tau are estimated from the scores. The posterior is
a Gaussian at the mode (Laplace's approximation).
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import expit, ndtr

from puzzletune.optimization.gepa_search.design import Design, Indices
from puzzletune.optimization.gepa_search.words import Array


class Effect(NamedTuple):
    """The prior of one effect, in log-odds."""

    mean: float
    own: float
    """The deviation of one rule from its kind."""
    shared: float
    """The deviation of the whole kind."""


class Prior(NamedTuple):
    everywhere: Effect
    in_scope: Effect
    local: bool = False
    """Whether only the effect in scope counts as the rule's gain."""


_MENDS = Effect(2.0, 1.3, 0.8)
PRIORS = {
    "fact": Prior(Effect(0.0, 0.05, 0.02), _MENDS, local=True),
    "suspect fact": Prior(Effect(-0.2, 0.6, 0.1), _MENDS),
    "doubted fact": Prior(Effect(0.0, 0.05, 0.02), Effect(0.0, 1.5, 0.3), local=True),
    "example": Prior(Effect(0.1, 0.2, 0.08), Effect(1.0, 1.0, 0.5)),
    "habit": Prior(Effect(-0.1, 0.45, 0.15), Effect(0.5, 0.5, 0.4)),
    "lead": Prior(Effect(-0.1, 0.45, 0.15), Effect(0.5, 0.5, 1.3)),
    "guess": Prior(Effect(-0.2, 0.45, 0.25), Effect(0.5, 0.5, 1.3)),
    "strong habit": Prior(Effect(0.0, 1.0, 0.0), Effect(0.5, 0.5, 0.0)),
    "change": Prior(Effect(-0.1, 0.8, 0.1), Effect(0.0, 1.0, 0.2)),
    "setting": Prior(Effect(0.0, 0.6, 0.0), Effect(0.0, 0.1, 0.0)),
}
"""A lead is a habit that few failures speak of, and a guess one that none does. A suspect fact
seems to harm other tasks, and reflection has asked to delete a doubted one."""
_PROVEN = 0.4
"""In log-odds: what a kind must mend, with a deviation to spare, to count as facts."""
_SUPPORT = Effect(1.1, 0.0, 0.3)
"""What full support adds to a habit's effect everywhere."""
_SUSPICIOUS, _STRIKING = -2.3, 1.8
"""In deviations: the evidence that makes a fact a suspect, and a habit a strong one."""
_TASK_DEVIATION, _LEVEL_DEVIATION = 2.0, 3.0
_GUESS_WEIGHT = 6
"""How many observations the first guesses of tau and phi are worth."""
_ROUNDS, _NEWTON_STEPS = 3, 2
_LONGEST_STEP = 4.0
_SMALLEST_SCOPE = 1e-3
"""A failure that a search came across stands for at least this share of the tasks."""
_ALL = slice(None)
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


class Evidence(NamedTuple):
    """What the model is fitted to."""

    holds: Array
    """For each candidate, the rules that it holds."""
    candidates: Indices
    """This and the next two have an entry for each rollout, and the rest one for each rule."""
    tasks: Indices
    scores: Array
    scopes: Array
    kinds: Sequence[str]
    """Keys of PRIORS."""
    support: Array
    """From 0 to 1: how far the failures themselves bear a habit out."""
    likeness: Array
    """The prior correlation of each two rules' effects."""


@dataclass(frozen=True)
class Estimates:
    level: float
    task_effects: Array
    task_variances: Array
    effects: Array
    """Each rule's effect everywhere, and then each rule's effect in its scope."""
    covariance: Array
    scopes: Array
    kinds: Sequence[str]

    @cached_property
    def facts(self) -> frozenset[int]:
        """The rules that are judged on their scope alone."""
        return frozenset(n for n, kind in enumerate(self.kinds) if PRIORS[kind].local)

    @cached_property
    def gains(self) -> Array:
        """What each rule adds to the mean score, to the first order."""
        return (self._slopes * self.effects.reshape(2, -1)).sum(0)  # type: ignore[no-any-return]

    @cached_property
    def deviations(self) -> Array:
        """Of the gains."""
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
        everywhere, in_scope = self.effects.reshape(2, -1) * held
        odds = self.level + everywhere.sum() + in_scope @ self.scopes[:, tasks]
        odds += self.task_effects[tasks]
        spread: Array = odds[:, None] + np.sqrt(self.task_variances[tasks])[:, None] * _NODES
        return spread

    @staticmethod
    def _mean(at_nodes: Array) -> Array:
        mean: Array = at_nodes @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
        return mean

    @cached_property
    def _slopes(self) -> Array:
        """How the mean score changes with each effect, on the way up from the baseline."""
        chances = expit(self._odds(()) + 1)
        slopes = self._mean(chances * (1 - chances)).clip(0.01)
        local = np.array([PRIORS[kind].local for kind in self.kinds], dtype=bool)
        in_scope = (self.scopes @ slopes / len(slopes)).clip(_SMALLEST_SCOPE * slopes.mean())
        return np.array([slopes.mean() * ~local, in_scope])

    @cached_property
    def _gain_covariance(self) -> Array:
        count, slopes = len(self.kinds), self._slopes.ravel()
        blocks = (self.covariance * np.outer(slopes, slopes)).reshape(2, count, 2, count)
        return blocks.sum((0, 2))  # type: ignore[no-any-return]

    @cached_property
    def _correlation_root(self) -> Array:
        correlation = self._gain_covariance / np.outer(self.deviations, self.deviations)
        return np.linalg.cholesky(correlation + 1e-6 * np.eye(len(correlation))).astype(float)


def fit(evidence: Evidence) -> Estimates:
    """The rollouts may show that a rule is of another kind than its words suggested."""
    estimates = _fit(evidence)
    for revise in (_with_proven_facts, _with_outliers):
        if (kinds := revise(estimates)) != list(estimates.kinds):
            estimates = _fit(evidence._replace(kinds=kinds))
    return estimates


def _with_proven_facts(estimates: Estimates) -> list[str]:
    """Leads, or guesses, are facts if as a kind they mend the failures that led to them."""
    proven, kinds = [], np.array(estimates.kinds, dtype=str)
    for kind in {"lead", "guess"}.intersection(estimates.kinds):
        mean = np.concatenate([np.zeros(len(kinds)), (kinds == kind) / (kinds == kind).sum()])
        if mean @ estimates.effects - math.sqrt(mean @ estimates.covariance @ mean) > _PROVEN:
            proven.append(kind)
    return ["fact" if kind in proven else kind for kind in estimates.kinds]


def _with_outliers(estimates: Estimates) -> list[str]:
    """A fact is taken to be harmless outside its scope, and a habit to be mild.

    A rule of which the rollouts clearly say otherwise gets a wider prior.
    """
    kinds, variances = list(estimates.kinds), estimates.covariance.diagonal()
    for rule, kind in enumerate(kinds):
        prior = PRIORS[kind].everywhere
        learned = max(prior.own**2 + prior.shared**2 - variances[rule], 1e-12)
        surprise = (estimates.effects[rule] - prior.mean) / math.sqrt(learned)
        if kind == "fact" and surprise < _SUSPICIOUS:
            kinds[rule] = "suspect fact"
        elif kind in ("habit", "lead", "guess") and surprise > _STRIKING:
            kinds[rule] = "strong habit"
    return kinds


def _fit(evidence: Evidence) -> Estimates:
    design = Design(evidence.holds, evidence.candidates, evidence.scopes, evidence.tasks)
    seen, task_of, scores = design.seen, design.task_of, evidence.scores
    prior_mean, precision = _prior(evidence)

    shared, own = prior_mean.copy(), np.zeros(len(seen))
    shared[0] = -design.times(prior_mean).mean()
    tau2, phi = _TASK_DEVIATION**2, 1.0
    graded = bool(np.any((scores > 0) & (scores < 1)))
    for round_ in range(_ROUNDS):
        for _ in range(_NEWTON_STEPS):
            p = expit(design.times(shared) + own[task_of])
            weights, residuals = p * (1 - p) / phi, (scores - p) / phi
            # The tasks' block of the Hessian is diagonal, so it is eliminated first.
            diagonal = np.bincount(task_of, weights).astype(float) + 1 / tau2
            hessian = cho_factor(design.information(weights, diagonal) + precision)
            slope_own = np.bincount(task_of, residuals) - own / tau2
            slope = design.totals(residuals - weights * (slope_own / diagonal)[task_of])
            step = cho_solve(hessian, slope - precision @ (shared - prior_mean))
            moved = design.times(step)
            step_own = (slope_own - np.bincount(task_of, weights * moved)) / diagonal
            damping = _LONGEST_STEP / max(_LONGEST_STEP, np.abs(moved + step_own[task_of]).max())
            shared, own = shared + damping * step, own + damping * step_own
        if round_ < _ROUNDS - 1:
            tau2 = _blended(_TASK_DEVIATION**2, float((own**2 + 1 / diagonal).sum()), len(seen))
            if graded:
                fitted = float((1 - 1 / (tau2 * diagonal)).clip(0).sum())
                spread = float(((scores - p) ** 2).sum() / (p * (1 - p)).mean())
                phi = min(1.0, _blended(1.0, spread, max(len(scores) - fitted, 0.0)))

    task_count = evidence.scopes.shape[1]
    task_effects, task_variances = np.zeros(task_count), np.full(task_count, tau2)
    task_effects[seen], task_variances[seen] = own, 1 / diagonal
    return Estimates(
        level=float(shared[0]),
        task_effects=task_effects,
        task_variances=task_variances,
        effects=shared[1:],
        covariance=cho_solve(hessian, np.eye(len(shared)))[1:, 1:],
        scopes=evidence.scopes,
        kinds=evidence.kinds,
    )


def _prior(evidence: Evidence) -> tuple[Array, Array]:
    """The mean and the precision of the level and of all effects."""
    kinds, support = np.array(evidence.kinds, dtype=str), evidence.support

    def of(effects: list[Effect]) -> tuple[Array, Array]:
        mean, own, shared = np.array(effects).reshape(-1, 3).T
        together = np.equal.outer(kinds, kinds) * np.outer(shared, shared)
        return mean, evidence.likeness * np.outer(own, own) + together

    mean, covariance = of([PRIORS[kind].everywhere for kind in kinds])
    covariance += _SUPPORT.shared**2 * np.outer(support, support)
    mean_in_scope, covariance_in_scope = of([PRIORS[kind].in_scope for kind in kinds])
    precisions = map(np.linalg.inv, (covariance, covariance_in_scope))
    means = np.concatenate([[0.0], mean + _SUPPORT.mean * support, mean_in_scope])
    return means, block_diag(np.eye(1) / _LEVEL_DEVIATION**2, *precisions)


def _blended(guess: float, total: float, count: float) -> float:
    return (_GUESS_WEIGHT * guess + total) / (_GUESS_WEIGHT + count)
