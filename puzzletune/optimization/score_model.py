"""What all rollouts so far say about every candidate.

A score is modelled as baseline + the candidate's parts + task + noise, where the parts are the
edits or rules that it is made of, drawn from one distribution. The posterior is Gaussian. It
compares candidates on the same tasks, shrinks each towards its relatives, and lets a child's
rollouts speak for its parent. The variances are estimated from the scores: no scale is assumed.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Vector = NDArray[np.float64]

# Starting guesses of the variances of noise, tasks and parts, as shares of the scores' variance.
_GUESSES = (0.7, 0.3, 0.15)
_GUESS_WEIGHT = 4
"""How many observations each guess is worth."""
_SMALLEST_VARIANCE = 1e-4


@dataclass(frozen=True)
class Posterior:
    """The posterior over the candidates' mean scores. Candidate 0 is the baseline."""

    mean: Vector
    covariance: Vector
    noise: float
    """The variance of one rollout."""
    part_mean: float
    part_variance: float
    """What to expect of one more part."""
    effects: Mapping[Hashable, tuple[float, float]]
    """The mean and the deviation of each part's effect."""

    def chance_better(self, one: int, other: int) -> float:
        cov = self.covariance
        spread = sqrt(max(cov[one, one] + cov[other, other] - 2 * cov[one, other], 1e-12))
        return float(ndtr((self.mean[one] - self.mean[other]) / spread))

    def worth_of_racing(self, rollouts: int, under_way: Iterable[int]) -> Vector:
        """For each candidate, how far more rollouts of it should raise the best mean.

        This is the knowledge gradient, taken against the likeliest rival. Rollouts that are
        `under_way` count as known, so that full workers do not all ask the same question.
        """
        cov = self.covariance
        for index in under_way:
            cov = cov - np.outer(cov[index], cov[index]) / (cov[index, index] + self.noise)
        leader = int(self.mean.argmax())
        sway = np.abs(cov - cov[leader]) / np.sqrt(cov.diagonal() + self.noise / rollouts)
        worth: Vector = _expected_gain((self.mean - self.mean[leader])[:, None], sway).max(axis=0)
        return worth

    def worth_of_proposing(self, rollouts: int) -> float:
        """The same for a child of the leader that does not exist yet."""
        sway = self.part_variance / sqrt(self.part_variance + self.noise / rollouts)
        return float(_expected_gain(np.array(self.part_mean), np.array(sway)))


def _expected_gain(lead: Vector, sway: Vector) -> Vector:
    """The mean of max(0, x), where x is normal with mean `lead` and deviation `sway`."""
    z = lead / np.maximum(sway, 1e-9)
    gain: Vector = lead * ndtr(z) + sway * np.exp(-z * z / 2) / sqrt(2 * np.pi)
    return gain


class ScoreModel:
    def __init__(self) -> None:
        self._parts: dict[Hashable, int] = {}
        self._tasks: dict[str, int] = {}
        self._makeup = np.zeros((0, 0))
        self._who: list[int] = []
        self._where: list[int] = []
        self._scores: list[float] = []
        self._shares = _GUESSES
        self._posterior: Posterior | None = None

    def add_candidate(self, parts: Iterable[Hashable]) -> int:
        columns = [self._parts.setdefault(part, len(self._parts)) for part in parts]
        index, known = self._makeup.shape
        self._makeup = np.pad(self._makeup, ((0, 1), (0, len(self._parts) - known)))
        self._makeup[index, columns] = 1
        self._posterior = None
        return index

    def observe(self, candidate: int, task: str, score: float) -> None:
        self._who.append(candidate)
        self._where.append(self._tasks.setdefault(task, len(self._tasks)))
        self._scores.append(score)
        self._posterior = None

    @property
    def posterior(self) -> Posterior:
        if self._posterior is None:
            self._posterior = self._fit()
        return self._posterior

    def _fit(self) -> Posterior:
        """The unknowns are the baseline, the mean part, each part's own effect, and each task's."""
        (count, parts), tasks = self._makeup.shape, len(self._tasks)
        changes = self._makeup - self._makeup[0]
        design = np.column_stack([np.ones(count), changes.sum(axis=1), changes])
        who, where, scores = (
            np.array(self._who, int),
            np.array(self._where, int),
            np.array(self._scores),
        )
        visits = np.bincount(who * tasks + where, minlength=count * tasks).reshape(count, tasks)
        own = 2 + parts
        gram = np.diag(np.concatenate([np.zeros(own), visits.sum(axis=0)]))
        gram[:own, :own] = design.T * visits.sum(axis=1) @ design
        gram[:own, own:] = design.T @ visits
        gram[own:, :own] = gram[:own, own:].T
        totals = np.concatenate(
            [design.T @ np.bincount(who, scores, count), np.bincount(where, scores, tasks)]
        )

        scale = max(float(scores.var()) if len(scores) else 0.0, _SMALLEST_VARIANCE)
        noise, task, part = (share * scale for share in self._shares)
        prior = np.array([1.0, part / 4, *[part] * parts, *[task] * tasks])
        covariance = np.linalg.inv(gram / noise + np.diag(1 / prior))
        mean = covariance @ totals / noise

        # One step of expectation-maximisation; the next fit goes on from here.
        squares = mean**2 + covariance.diagonal()
        misfit = (
            scores @ scores - 2 * mean @ totals + mean @ gram @ mean + (covariance * gram).sum()
        )
        self._shares = (
            _blend(_GUESSES[0], misfit / scale, len(scores)),
            _blend(_GUESSES[1], squares[own:].sum() / scale, tasks),
            _blend(_GUESSES[2], squares[2:own].sum() / scale, parts),
        )
        variances = covariance.diagonal()[2:own] + covariance[1, 1] + 2 * covariance[1, 2:own]
        effects = zip((mean[1] + mean[2:own]).tolist(), np.sqrt(variances).tolist(), strict=True)
        return Posterior(
            effects=dict(zip(self._parts, effects, strict=True)),
            mean=design @ mean[:own],
            covariance=design @ covariance[:own, :own] @ design.T,
            noise=noise,
            part_mean=float(mean[1]),
            part_variance=part + float(covariance[1, 1]),
        )


def _blend(guess: float, total: float, count: int) -> float:
    return float((_GUESS_WEIGHT * guess + total) / (_GUESS_WEIGHT + count))
