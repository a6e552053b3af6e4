"""The settings of `optimize`."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from puzzletune.core.settings import Count, Lower, Names, Strict, setting
from puzzletune.tasks.settings import NameList

Choices = Annotated[list[Annotated[int | float, Field(ge=0)]], Field(min_length=1)]


class SearchSettings(Strict):
    """The search of `optimize`."""

    strategy: Annotated[Literal["gepa", "optuna", "stock"], Lower] = setting(
        "gepa", "How to search.", flag="gepa|optuna|stock"
    )
    max_rollouts: Count = setting(200, "The search's limit; the test is extra.", flag="N")
    from_result: Path | None = setting(
        None, "Go on from this earlier result: its winner, its split and its rollouts.", flag="DIR"
    )
    traces: Names = setting(
        [], "Learn from the past trajectories in this file or folder; repeat for more.", flag="PATH"
    )
    evolve: Names = setting(
        [],
        "Evolve this file or folder, such as AGENTS.md, in place of `prompt`; repeat for more.",
        flag="PATH",
    )
    loop: Path | None = setting(
        None, "Evolve the role prompts of this loopfile, in place of `prompt`.", flag="FILE"
    )
    reflection_style: Annotated[Literal["auto", "rewrite", "rule"], Lower] = setting(
        "auto",
        "With `rewrite`, reflection reads trajectories. With `rule`, it adds one rule at a time. "
        "`auto` is `rule` for local/ models, except with --strategy stock.",
    )
    max_prompt_chars: Count | None = setting(
        None,
        "The longest that the winner may be, all its texts together; a longer baseline is "
        "shortened. Unset, a search may add 40,000 characters, or 8,000 for a local/ model.",
        flag="N",
    )
    examples: Annotated[int, Field(ge=0)] = setting(
        20, "The most training rows that a search may quote as examples.", flag="N"
    )
    tune: dict[Literal["temperature", "step_limit"], Choices] = setting(
        {}, "For optuna: values to try, such as {temperature: [0, 0.7], step_limit: [30, 100]}."
    )


class SplitSettings(Strict):
    """The held-out test of `optimize`."""

    test_runs: Annotated[int, Field(ge=1, le=10_000)] = setting(
        3,
        "Rollouts per test task and prompt. Unset, 100 or more rows of a table get one.",
        flag="N",
    )
    test_fraction: Annotated[float, Field(ge=0, lt=1)] = setting(
        0.4,
        "The share of the tasks to hold out. Unset, a table holds out 500 rows at most.",
        flag="F",
    )
    train: NameList = setting(
        None, "Names of the training tasks, in place of a random split.", flag="FILE"
    )
    test: NameList = setting(
        None, "Names of the test tasks, in place of a random split.", flag="FILE"
    )
    split_by_family: bool = setting(False, "Keep each family on one side of the split.", flag=True)
    split_by_date: bool = setting(False, "Hold out the latest tasks, not random ones.", flag=True)
