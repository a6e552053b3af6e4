"""`summary.json`: a batch's settings, and its figures per task and in total."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.report.figures import (
    ArmFigures,
    Figures,
    arm_figures,
    figures_of,
    grouped,
    per_task,
)
from puzzletune.report.notebook import notebook_html
from puzzletune.report.unread import unread_notes
from puzzletune.stats.comparison import Comparison, compare_all
from puzzletune.stats.copies import rollouts_needed
from puzzletune.store.batch import Batch
from puzzletune.store.rollout import Rollout
from puzzletune.store.search import BASELINE
from puzzletune.store.set_aside import count_refusals, read_set_aside

SUMMARY = "summary.json"
MOCK, REAL = "mock", "real"


class StoredSettings(Stored):
    """A job's settings, read from its `summary.json` or `result.json` without the rest."""

    settings: dict[str, Any] = {}


class ArmSummary(ArmFigures):
    mode: str | None = None
    """`mock` or `real`; None if no arm of the batch says."""
    settings: dict[str, Any]


class Summary(Figures):
    """What `summary.json` holds. The figures at its top level are over all arms."""

    format_version: Literal[1] = FORMAT_VERSION
    complete: bool
    settings: dict[str, Any]
    tasks: dict[str, Figures]
    arms: dict[str, ArmSummary]
    comparisons: tuple[Comparison, ...] = ()
    """Each arm against the baseline."""
    set_aside: dict[str, str] = {}
    """Tasks on which every rollout was refused, with the reasons. They are in no figure."""

    def _repr_html_(self) -> str:
        said = " ".join(each.sentence for each in self.comparisons)
        scores = {name: arm.mean_score for name, arm in self.arms.items()}
        sentences = [*first_notes(self.arms), said or f"{self.passed} of {self.rollouts} passed."]
        return notebook_html(" ".join(sentences), scores, self.cost_usd)


def summarize(batch: Batch, settings: dict[str, Any], spent: float | None) -> Summary:
    """A batch's summary. `spent` is the ledger's total, with what interrupted rollouts cost."""
    manifest = batch.manifest
    rollouts, set_aside = count_refusals(list(batch.rollouts()), read_set_aside(batch.folder))
    tasks, by_arm = len(manifest.tasks.keys() - set_aside.keys()), grouped(rollouts, "arm")
    planned = sum(
        rollouts_needed(by_arm[arm], tasks, manifest.runs, len(manifest.arms))
        for arm in manifest.arms
    )
    total = figures_of(rollouts)
    arms = summarize_arms({name: arm.settings for name, arm in manifest.arms.items()}, rollouts)
    return Summary(
        **dict(total.model_copy(update={"cost_usd": spent})),
        complete=total.rollouts >= planned,
        set_aside=set_aside,
        settings=settings,
        tasks=per_task(rollouts),
        arms=arms,
        comparisons=tuple(compare_all(rollouts, list(arms), mock_arms(arms))),
    )


def summarize_arms(
    settings: Mapping[str, dict[str, Any]], rollouts: Sequence[Rollout]
) -> dict[str, ArmSummary]:
    """Each arm's summary. The baseline comes first: the arm of that name, or else the first."""
    by_arm = grouped(rollouts, "arm")
    labelled = any("mode" in own for own in settings.values())
    return {
        name: ArmSummary(
            **dict(arm_figures(by_arm[name])),
            mode=settings[name].get("mode", REAL) if labelled else None,
            settings=settings[name],
        )
        for name in sorted(settings, key=lambda name: name != BASELINE)
    }


def first_notes(arms: Mapping[str, ArmSummary]) -> list[str]:
    """The notes that go before a report's headline."""
    return list(unread_notes({name: arm.unread for name, arm in arms.items()}))


def mock_arms(arms: Mapping[str, ArmSummary]) -> list[str]:
    return [name for name, arm in arms.items() if arm.mode == MOCK]


def models_of(settings: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The settings of each model that an arm calls. A loop's agents may each have their own."""
    if not (agents := settings.get("loop_agents")):
        return [] if settings.get("mode") == MOCK else [settings]
    real = [agent for agent in agents.values() if not str(agent).startswith(MOCK)]
    return [agent if isinstance(agent, dict) else settings for agent in real]


def model_name(settings: Mapping[str, Any]) -> str:
    names = dict.fromkeys(str(model.get("model", "unknown")) for model in models_of(settings))
    return " and ".join(names) or "none (scripted)"


def labels(arms: Mapping[str, ArmSummary]) -> dict[str, str]:
    return {name: f"{name} ({arm.mode})" if arm.mode else name for name, arm in arms.items()}


def has_fractions(arms: Mapping[str, ArmSummary]) -> bool:
    """Whether a score says more than pass or fail, as a share of tests does."""
    return any(arm.mean_score != arm.pass_rate for arm in arms.values())


def rate_name(arms: Mapping[str, ArmSummary]) -> str:
    return "Verified rate" if any(arm.critics_only for arm in arms.values()) else "Pass rate"


def measure_name(arms: Mapping[str, ArmSummary]) -> str:
    """What `mean_score` is, for these arms."""
    return "Mean score" if has_fractions(arms) else rate_name(arms)
