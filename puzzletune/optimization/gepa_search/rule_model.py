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
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import expit

from puzzletune.optimization.gepa_search.design import Design, Indices
from puzzletune.optimization.gepa_search.estimates import BLAS, Covariance, Estimates
from puzzletune.optimization.gepa_search.priors import PRIORS, priors_of
from puzzletune.optimization.gepa_search.words import Array

_MAY_BE_FACTS = {"lead": 0.5, "guess": 4.0}
"""These kinds count as facts if that makes the scores likelier, by this much in log-odds."""
_CAUSES_STOP = 3.5
"""How much likelier leads are to be facts if their causes stop, in log-odds."""
_HARM_IN_ALL, _STRIKING = -1.3, 1.8
"""The evidence, in deviations, that has all facts watched and that makes a habit a strong one."""
_HARM_BY_CHANCE, _SEVERAL_FACTS = -2.3, 5
"""The lead, in deviations, that children with fewer facts need once so many facts are known."""
_SUSPICIOUS = {"fact": -2.3, "watched fact": -1.2}
"""The evidence, in deviations, that makes a fact a suspect."""
_TASK_DEVIATION, _LEVEL_DEVIATION = 2.0, 3.0
_GUESS_WEIGHT = 6
"""How many rollouts the first guesses of tau and phi are worth."""
_ROUNDS, _NEWTON_STEPS = 3, 2
_LONGEST_STEP = 4.0
_CANDIDATE_VARIANCE = 1e-4
"""What a candidate's total has beyond its rules. Without it the totals' covariance is singular."""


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
    causes_stop: bool = False
    """Whether nearly every cause of failure has stopped, once a habit answered it."""


class _Noise(NamedTuple):
    """How much tasks and scores vary: tau^2 and phi."""

    tasks: float = _TASK_DEVIATION**2
    scores: float = 1.0


class _Fit(NamedTuple):
    estimates: Estimates
    noise: _Noise
    likelihood: float
    """The logarithm of the scores' marginal likelihood, but for a constant."""


def fit(evidence: Evidence) -> Estimates:
    with BLAS.limit(limits=1):
        return _with_best_kinds(evidence)


def _with_best_kinds(evidence: Evidence) -> Estimates:
    """The rollouts may show that a rule is of another kind than its words suggested."""
    design = Design(evidence.holds, evidence.candidates, evidence.scopes, evidence.tasks)
    best = _fit(evidence, design, None)
    for kind, doubt in _MAY_BE_FACTS.items():
        if kind in evidence.kinds:
            kinds = ["fact" if each == kind else each for each in best.estimates.kinds]
            rival = _fit(evidence._replace(kinds=kinds), design, best.noise)
            belief = _CAUSES_STOP * (kind == "lead" and evidence.causes_stop) - doubt
            best = rival if rival.likelihood + belief > best.likelihood else best
    # Once the suspects are known, the other facts are watched only if they still do harm.
    watching = (_with_watched_facts, _with_outliers, _with_cleared_facts, _with_watched_facts)
    for revise in watching if _fewer_facts_do_better(evidence) else (_with_outliers,):
        if (kinds := revise(best.estimates)) != list(best.estimates.kinds):
            best = _fit(evidence._replace(kinds=kinds), design, best.noise)
    return best.estimates


def _fewer_facts_do_better(evidence: Evidence) -> bool:
    """Whether candidates that left facts out by chance scored clearly more than the rest.

    The model alone cannot tell: as facts gather, the search also moves on to harder tasks.
    """
    held = (evidence.holds @ [kind == "fact" for kind in evidence.kinds])[evidence.candidates]
    known = np.maximum.accumulate(held)
    counted = known >= _SEVERAL_FACTS
    if not counted.any():
        return False
    shares, scores = held[counted] / known[counted], evidence.scores[counted]
    products = (shares - shares.mean()) @ (scores - scores.mean())
    return bool(products < _HARM_BY_CHANCE * shares.std() * scores.std() * math.sqrt(len(scores)))


def _with_watched_facts(estimates: Estimates) -> list[str]:
    """All facts are watched, if their total effect outside their scopes is clearly a loss."""
    facts = np.array([kind == "fact" for kind in estimates.kinds], dtype=float)
    deviation = math.sqrt(estimates.covariance.of_total_everywhere(facts))
    harm = facts @ estimates.everywhere < _HARM_IN_ALL * deviation
    return ["watched fact" if harm and kind == "fact" else kind for kind in estimates.kinds]


def _with_cleared_facts(estimates: Estimates) -> list[str]:
    return ["fact" if kind == "watched fact" else kind for kind in estimates.kinds]


def _with_outliers(estimates: Estimates) -> list[str]:
    """A fact is taken to be harmless outside its scope, and a habit to be mild.

    A rule gets a wider prior if the rollouts, or the failures' support, clearly say otherwise.
    """
    kinds, learned = list(estimates.kinds), estimates.covariance.learned_everywhere.clip(1e-12)
    for rule, kind in enumerate(kinds):
        change = estimates.everywhere[rule] - PRIORS[kind].everywhere.mean
        surprise = change / math.sqrt(learned[rule])
        if surprise < _SUSPICIOUS.get(kind, -math.inf):
            kinds[rule] = "suspect fact"
        elif kind in ("habit", "lead", "guess") and surprise > _STRIKING:
            kinds[rule] = "strong habit"
    return kinds


class _Mode(NamedTuple):
    """The most likely values of the measured terms and of the tasks' effects."""

    terms: Array
    precision: Array
    tasks: Array
    task_variances: Array
    noise: _Noise
    likelihood: float
    """The likelihood as in _Fit, without the determinant of the terms' prior."""


def _fit(evidence: Evidence, design: Design, noise: _Noise | None) -> _Fit:
    """Fits the terms that the rollouts measure, and then regresses all effects on them."""
    everywhere, in_scope = priors_of(evidence.kinds, evidence.support, evidence.likeness)
    holds, measured = evidence.holds, design.rules
    with_totals, with_measured = everywhere.covariance @ holds.T, in_scope.covariance[:, measured]
    totals = holds @ with_totals + _LEVEL_DEVIATION**2 + _CANDIDATE_VARIANCE * np.eye(len(holds))
    of_totals, of_measured = _inverse(totals), _inverse(with_measured[measured])
    mean = np.concatenate([holds @ everywhere.mean, in_scope.mean[measured]])
    mode = _mode(design, evidence.scores, mean, block_diag(of_totals, of_measured), noise)

    moved_totals, moved_measured = np.split(mode.terms - mean, [len(holds)])
    regressions = with_totals @ of_totals, with_measured @ of_measured
    explained = block_diag(totals, with_measured[measured]) - _inverse(mode.precision)
    task_count = evidence.scopes.shape[1]
    task_effects, task_variances = np.zeros(task_count), np.full(task_count, mode.noise.tasks)
    task_effects[design.seen], task_variances[design.seen] = mode.tasks, mode.task_variances
    estimates = Estimates(
        level=_LEVEL_DEVIATION**2 * float((of_totals @ moved_totals).sum()),
        task_effects=task_effects,
        task_variances=task_variances,
        everywhere=everywhere.mean + regressions[0] @ moved_totals,
        in_scope=in_scope.mean + regressions[1] @ moved_measured,
        covariance=Covariance((everywhere.covariance, in_scope.covariance), regressions, explained),
        scopes=evidence.scopes,
        kinds=evidence.kinds,
        support=evidence.support,
    )
    volume = _log_determinant(totals) + _log_determinant(with_measured[measured])
    return _Fit(estimates, mode.noise, mode.likelihood - volume / 2)


def _mode(
    design: Design, scores: Array, mean: Array, precision: Array, noise: _Noise | None
) -> _Mode:
    """Newton's method, under a prior with this `mean` and `precision`. It estimates the `noise`
    too, unless that is given.
    """
    task_of, terms, own = design.task_of, np.zeros(len(mean)), np.zeros(len(design.seen))
    tau2, phi = noise or _Noise()
    graded = bool(np.any((scores > 0) & (scores < 1)))
    for round_ in range(_ROUNDS):
        for _ in range(_NEWTON_STEPS):
            p = expit(design.matrix @ terms + own[task_of])
            weights, residuals = p * (1 - p) / phi, (scores - p) / phi
            # The tasks' block of the Hessian is diagonal, so it is eliminated first.
            diagonal = np.bincount(task_of, weights).astype(float) + 1 / tau2
            hessian = design.information(weights, diagonal) + precision
            slope_own = np.bincount(task_of, residuals) - own / tau2
            slope = (residuals - weights * (slope_own / diagonal)[task_of]) @ design.matrix
            step = cho_solve(cho_factor(hessian), slope - precision @ (terms - mean))
            moved = design.matrix @ step
            step_own = (slope_own - np.bincount(task_of, weights * moved)) / diagonal
            damping = _LONGEST_STEP / max(_LONGEST_STEP, np.abs(moved + step_own[task_of]).max())
            terms, own = terms + damping * step, own + damping * step_own
        if noise is None and round_ < _ROUNDS - 1:
            fitted = float((1 - 1 / (tau2 * diagonal)).clip(0).sum())
            tau2 = _blended(_TASK_DEVIATION**2, float((own**2 + 1 / diagonal).sum()), len(own))
            if graded:
                spread = float(((scores - p) ** 2).sum() / (p * (1 - p)).mean())
                phi = min(1.0, _blended(1.0, spread, max(len(scores) - fitted, 0.0)))
    odds, away = design.matrix @ terms + own[task_of], terms - mean
    misfit = 2 * (np.logaddexp(0, odds) - scores * odds).sum() / phi
    misfit += away @ precision @ away + own @ own / tau2
    misfit += _log_determinant(hessian) + np.log(diagonal).sum()
    return _Mode(terms, hessian, own, 1 / diagonal, _Noise(tau2, phi), -float(misfit) / 2)


def _log_determinant(matrix: Array) -> float:
    return float(np.linalg.slogdet(matrix).logabsdet)


def _inverse(matrix: Array) -> Array:
    return np.asarray(np.linalg.inv(matrix), dtype=float)


def _blended(guess: float, total: float, count: float) -> float:
    return (_GUESS_WEIGHT * guess + total) / (_GUESS_WEIGHT + count)
