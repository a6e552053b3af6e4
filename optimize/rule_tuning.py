"""`--strategy optuna`: which of the proposed rules should the prompt keep?

Half of the budget races, to collect rules. In the other half Optuna's TPE chooses subsets of
them, and agent settings, and prunes the trials that start badly.
"""

import re
from collections.abc import Hashable
from math import sqrt

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution

from optimize.candidate import Candidate
from optimize.guard import Guard
from optimize.racing.field import Entrant, Field
from optimize.racing.hooks import run_racing
from optimize.search import Search
from run_eval.arms import clean_prompt
from run_eval.console import warn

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
    if search.budget.stage.out_of_money_at is not None:
        warn("--max-cost ran out while rules were collected, so Optuna gets no rollouts.")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    _Tuning(search, race.field, race.guard).run()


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
    def __init__(self, search: Search, raced: Field, guard: Guard) -> None:
        self.search, self.guard = search, guard
        self.field = Field(search, _parts(search.baseline))
        self.field.picker.add(raced.picker.tasks[len(search.tasks) :])
        self.entrants = {search.baseline.id: self.field.baseline}
        self.leader = raced.winner().candidate
        estimates = raced.evidence.beliefs.mean
        ranked = sorted(raced.entrants, key=lambda entrant: -estimates[entrant.index])
        # The leader's rules, however many; then those of the runners-up, while there is room.
        others = (rule for entrant in ranked for rule in _rules(entrant.candidate))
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
            sampler=optuna.samplers.TPESampler(
                seed=search.settings.seed % 2**32, n_startup_trials=2
            ),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
        )
        for earlier in raced.entrants:
            entrant = self._entrant(earlier.candidate)
            for result in earlier.results:
                self.field.note(entrant, result)
        for entrant in self.field.entrants:
            kept = set(_rules(entrant.candidate))
            params = {f"rule{n}": rule in kept for n, rule in enumerate(self.rules)}
            space = {key: self.space[key] for key in params}
            value = self._value(entrant)
            self.study.add_trial(
                optuna.create_trial(params=params, distributions=space, value=value)
            )

    def run(self) -> None:
        search, field = self.search, self.field
        running: list[tuple[optuna.Trial, Entrant, int]] = []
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
                entrant = self._entrant(candidate)
                if len(entrant.results) >= _RUNG * _RUNGS:
                    repeats += 1
                    self.study.tell(trial, self._value(entrant))
                else:
                    repeats = 0
                    field.start(entrant, _RUNG)
                    running.append((trial, entrant, 1))
            if running and (again := self._judge(*running.pop(0))):
                running.append(again)
        field.read_all()
        self._publish()
        search.stop_reason = (
            "Optuna has no untried choice of rules left."
            if search.budget.left
            else search.budget.why_spent
        )

    def _judge(
        self, trial: optuna.Trial, entrant: Entrant, rung: int
    ) -> tuple[optuna.Trial, Entrant, int] | None:
        """Ends the trial, or starts its next rung."""
        while any(waiting is entrant for waiting, _, _ in self.field.under_way):
            self.field.read_oldest()
        trial.report(self._value(entrant), rung)
        if rung < _RUNGS and not trial.should_prune():
            self.field.start(entrant, _RUNG)
            return trial, entrant, rung + 1
        if rung < _RUNGS:
            self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            self.study.tell(trial, self._value(entrant))
        self._publish()
        return None

    def _candidate(self, trial: optuna.Trial) -> Candidate:
        kept = [rule for n, rule in enumerate(self.rules) if trial.params[f"rule{n}"]]
        prompts = {
            name: clean_prompt("\n".join(line for owner, line in kept if owner == name)) or original
            for name, original in self.search.baseline.prompts.items()
        }
        return Candidate(prompts, {key: trial.params[key] for key in self.search.settings.tune})

    def _entrant(self, candidate: Candidate) -> Entrant:
        if candidate.id not in self.entrants:
            settings = "".join(f", {key} {value}" for key, value in candidate.settings.items())
            self.search.admit(candidate, self.leader, f"Optuna's choice of rules{settings}.")
            self.entrants[candidate.id] = self.field.enter(candidate, _parts(candidate), None)
        return self.entrants[candidate.id]

    def _handicap(self, entrant: Entrant) -> float:
        usual_effect = sqrt(self.field.evidence.beliefs.part_variance)
        return _COST_OF_A_RULE * usual_effect * len(entrant.parts)

    def _value(self, entrant: Entrant) -> float:
        return float(self.field.evidence.beliefs.mean[entrant.index]) - self._handicap(entrant)

    def _publish(self) -> None:
        self.field.publish(self.field.winner([self._handicap(e) for e in self.field.entrants]))
