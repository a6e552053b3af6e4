"""Takes in rollouts that this search did not decide on, so that none is paid for again.

Each of their candidates is taken apart into rules by its text.
"""

from collections.abc import Hashable

from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.cuts import possible_cuts
from puzzletune.optimization.gepa_search.rules import identity
from puzzletune.optimization.gepa_search.screening import objection_to
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.store.decisions import Iteration, Rule


def adopted(state: SearchState, undecided: Iteration) -> Iteration:
    """The iteration, with the rules that its candidates hold.

    The first iteration also brings the rollouts of `--from`, any settings and any cuts.
    """
    search, book, first = state.search, state.book, not undecided.number
    ran = dict.fromkeys(run.task for run in undecided.runs)
    tasks = [name for name in ran if name in state.task_ids]
    easier = {task.name for task in search.easier_tasks()} if len(tasks) < len(ran) else set()
    easier = easier.difference(state.task_ids).intersection(ran)
    new: dict[Hashable, tuple[int, Rule]] = {}

    def position(rule: Rule) -> int:
        if (known := book.find(rule)) is not None:
            return known
        if identity(rule) not in new:
            origin = state.scopes.origin(rule.text, tasks, (), None)
            if rule.kind == "habit" and origin.is_fact:
                rule = rule.model_copy(update={"kind": "fact", "sources": origin.sources})
            new[identity(rule)] = len(book.rules) + len(new), rule
        return new[identity(rule)][0]

    def rules_of(candidate: Candidate, *, settled: bool = False) -> tuple[int, ...]:
        """A finished search has `settled` what its winner holds. Only reflection reopens that."""
        rules = book.changes_to(candidate)
        barred = (not r.setting and (settled or bool(objection_to(state, r))) for r in rules)
        marked = (r.model_copy(update={"barred": b}) for r, b in zip(rules, barred, strict=True))
        return tuple(map(position, marked))

    earlier = {each.candidate.id: each.candidate for each in search.earlier} if first else {}
    inherited = {name: rules_of(each, settled=True) for name, each in earlier.items()}
    children = tuple(
        child.model_copy(
            update={
                "rules": rules_of(Candidate(child.prompts, child.settings)),
                "runs": tuple(
                    r for r in child.runs if r.task in state.task_ids or r.task in easier
                ),
            }
        )
        for child in undecided.children
    )
    for key, values in search.settings.tune.items():
        for value in values:
            position(Rule(kind="setting", setting=(key, value)))
    for cut in possible_cuts(search.baseline) if first and search.must_shorten else ():
        position(cut)
    return undecided.model_copy(
        update={
            "rules": tuple(rule for _, rule in new.values()),
            "inherited": inherited,
            "children": children,
            "easier_tasks": bool(easier),
        }
    )
