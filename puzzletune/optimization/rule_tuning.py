"""`--strategy optuna`: which of the proposed rules should the prompt keep?

Half of the budget races, to collect rules. In the other half Optuna's TPE chooses subsets of
them, and agent settings, and prunes the trials that start badly.
"""

import re
from collections.abc import Hashable
from math import sqrt

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution

from puzzletune.core.console import warn
from puzzletune.core.prompts import clean_prompt
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.guard import Guard
from puzzletune.optimization.racing.hooks import run_racing
from puzzletune.optimization.racing.pool import CandidatePool, Member
from puzzletune.optimization.search import Search

Rule = tuple[str, str]
"""The name of a prompt, and one of its lines."""

RACING_SHARE = 0.5
_MOST_RULES = 24
_RUNG, _RUNGS = 4, 3
_COST_OF_A_RULE = 0.15
"""In deviations of a rule's effect: of two prompts that do about as well, the shorter wins."""
_REPEATS_IN_A_ROW = 30


def run_optuna(search: Search) -> None:
    race = run_racing(search, RACING_SHARE)
    search.stop_reason = None  # Only its first half is over.
    if search.budget.stage.out_of_money_at is not None:
        warn("--max-cost ran out while rules were collected, so Optuna gets no rollouts.")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    _Tuning(search, race.pool, race.guard).run()


def _rules(candidate: Candidate) -> list[Rule]:
    """Lines; but a fenced block stays whole, and a prompt of one line is cut into sentences."""
    rules = []
    for name, text in candidate.prompts.items():
        pieces = re.findall(r"(?s)```.*?```|[^\n]*\S", text)
        if len(pieces) == 1:
            pieces = re.split(r"(?<=[.!?]) +(?=[A-Z])", text)
        rules += [(name, piece) for piece in pieces]
    return list(dict.fromkeys(rules))


def _parts(candidate: Candidate) -> list[Hashable]:
    return [*_rules(candidate), *candidate.settings.items()]


class _Tuning:
    def __init__(self, search: Search, raced: CandidatePool, guard: Guard) -> None:
        self.search, self.guard = search, guard
        self.pool = CandidatePool(search, _parts(search.baseline))
        self.pool.picker.add([task for task in raced.picker.tasks if task not in search.tasks])
        self.members = {search.baseline.id: self.pool.baseline}
        self.leader = raced.winner().candidate
        estimates = raced.score_model.posterior.mean
        ranked = sorted(raced.members, key=lambda member: -estimates[member.index])
        # The leader's rules, however many; then those of the runners-up, while there is room.
        others = (rule for member in ranked for rule in _rules(member.candidate))
        own = _rules(self.leader)
        self.rules = list(dict.fromkeys([*own, *others]))[: max(_MOST_RULES, len(own))]
        self.space: dict[str, BaseDistribution] = {
            **{f"rule{n}": CategoricalDistribution([True, False]) for n in range(len(self.rules))},
            **{
                key: CategoricalDistribution(values) for key, values in search.settings.tune.items()
            },
        }
        self.study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=search.seed % 2**32, n_startup_trials=2),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
        )
        for earlier in raced.members:
            member = self._member(earlier.candidate)
            for result in earlier.results:
                self.pool.note(member, result)
        for member in self.pool.members:
            kept = set(_rules(member.candidate))
            params = {f"rule{n}": rule in kept for n, rule in enumerate(self.rules)}
            space = {key: self.space[key] for key in params}
            value = self._value(member)
            self.study.add_trial(
                optuna.create_trial(params=params, distributions=space, value=value)
            )

    def run(self) -> None:
        search, pool = self.search, self.pool
        running: list[tuple[optuna.Trial, Member, int]] = []
        repeats = 0
        while repeats < _REPEATS_IN_A_ROW and (search.budget.left or search.budget.next_stage()):
            at_once = max(1, search.budget.parallel * 3 // 2 // _RUNG)
            while len(running) < at_once and repeats < _REPEATS_IN_A_ROW:
                trial = self.study.ask(self.space)
                candidate = self._candidate(trial)
                if any(map(self.guard.objection, candidate.prompts.values())):
                    repeats += 1
                    self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    continue
                member = self._member(candidate)
                if len(member.results) >= _RUNG * _RUNGS:
                    repeats += 1
                    self.study.tell(trial, self._value(member))
                else:
                    repeats = 0
                    pool.start(member, _RUNG)
                    running.append((trial, member, 1))
            if running and (again := self._judge(*running.pop(0))):
                running.append(again)
        pool.read_all()
        self._publish()
        search.stop_reason = (
            "Optuna has no untried choice of rules left."
            if search.budget.left
            else search.budget.why_spent
        )

    def _judge(
        self, trial: optuna.Trial, member: Member, rung: int
    ) -> tuple[optuna.Trial, Member, int] | None:
        """Ends the trial, or starts its next rung."""
        while any(waiting is member for waiting, _, _ in self.pool.under_way):
            self.pool.read_oldest()
        trial.report(self._value(member), rung)
        if rung < _RUNGS and not trial.should_prune():
            self.pool.start(member, _RUNG)
            return trial, member, rung + 1
        if rung < _RUNGS:
            self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            self.study.tell(trial, self._value(member))
        self._publish()
        return None

    def _candidate(self, trial: optuna.Trial) -> Candidate:
        kept = [rule for n, rule in enumerate(self.rules) if trial.params[f"rule{n}"]]
        prompts = {
            name: clean_prompt("\n".join(line for owner, line in kept if owner == name)) or original
            for name, original in self.search.baseline.prompts.items()
        }
        return Candidate(prompts, {key: trial.params[key] for key in self.search.settings.tune})

    def _member(self, candidate: Candidate) -> Member:
        if candidate.id not in self.members:
            settings = "".join(f", {key} {value}" for key, value in candidate.settings.items())
            self.search.admit(candidate, self.leader, f"Optuna's choice of rules{settings}.")
            self.members[candidate.id] = self.pool.enter(candidate, _parts(candidate), None)
        return self.members[candidate.id]

    def _handicap(self, member: Member) -> float:
        usual_effect = sqrt(self.pool.score_model.posterior.part_variance)
        return _COST_OF_A_RULE * usual_effect * len(member.parts)

    def _value(self, member: Member) -> float:
        return float(self.pool.score_model.posterior.mean[member.index]) - self._handicap(member)

    def _publish(self) -> None:
        self.pool.publish(self.pool.winner([self._handicap(e) for e in self.pool.members]))
