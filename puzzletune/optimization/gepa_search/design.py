"""The design matrix of the rule model."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from puzzletune.optimization.gepa_search.words import Array

Indices = NDArray[np.intp]


class Design:
    """The matrix that turns the level and the effects into each rollout's log-odds.

    Many rollouts share a candidate, and few rules touch a task, so it is kept as two thin parts.
    """

    def __init__(self, holds: Array, candidates: Indices, scopes: Array, tasks: Indices) -> None:
        """`candidates` and `tasks` give each rollout's row of `holds` and column of `scopes`."""
        rollouts = np.arange(len(tasks))
        self.seen, self.task_of = np.unique(tasks, return_inverse=True)
        self._held = np.column_stack([np.ones(len(holds)), holds])
        rules, rows = scopes.astype(bool)[:, tasks].nonzero()
        touches = scopes[rules, tasks[rows]] * holds[candidates[rows], rules]
        self._rows = np.concatenate([rollouts, rows])
        self._columns = np.concatenate([candidates, len(holds) + rules])
        self._values = np.concatenate([np.ones(len(rollouts)), touches])
        self._shape = len(rollouts), sum(holds.shape)
        self._thin = sparse.csr_array((self._values, (self._rows, self._columns)), self._shape)

    def times(self, effects: Array) -> Array:
        everywhere, in_scope = np.split(effects, [self._held.shape[1]])
        odds: Array = self._thin @ np.concatenate([self._held @ everywhere, in_scope])
        return odds

    def totals(self, by_rollout: Array) -> Array:
        """The transposed matrix times a value for each rollout."""
        weighted = self._values * by_rollout[self._rows]
        return self._widened(np.bincount(self._columns, weighted, self._shape[1]).astype(float))

    def information(self, weights: Array, task_precisions: Array) -> Array:
        """The likelihood's Hessian, with the tasks' effects eliminated."""
        weighted, tasks = self._values * weights[self._rows], self.task_of[self._rows]
        own = self._thin.T @ sparse.csr_array((weighted, (self._rows, self._columns)), self._shape)
        by_task = sparse.csr_array(
            (weighted / np.sqrt(task_precisions[tasks]), (tasks, self._columns)),
            (len(task_precisions), self._shape[1]),
        )
        return self._widened(self._widened(own.toarray() - (by_task.T @ by_task).toarray()).T)

    def _widened(self, thin: Array) -> Array:
        by_candidate, in_scope = np.split(thin, [len(self._held)])
        return np.concatenate([self._held.T @ by_candidate, in_scope])
