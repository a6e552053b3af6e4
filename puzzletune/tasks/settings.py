"""The settings that say which tasks a job takes."""

from pathlib import Path

from puzzletune.core.bundled import bundled
from puzzletune.core.settings import Count, Names, Strict, setting


class SelectionSettings(Strict):
    """Which tasks."""

    puzzles: Path | None = setting(
        None,
        "A folder of task folders, or a plug-in as module:Class. Unset: the bundled puzzles.",
        flag="DIR",
    )
    task: Names = setting([], "Only this task, suitable or not; repeat for more.", flag="NAME")
    tasks_from: Path | None = setting(
        None, "Only the tasks named in this file, one a line.", flag="FILE"
    )
    family: Names = setting([], "Only this family; repeat for more.", flag="NAME")
    difficulty: Names = setting([], "Only this difficulty; repeat for more.", flag="LEVEL")
    images: bool | None = setting(None, "Only puzzles with, or without, images.", flag=True)
    include_unsuitable: bool = setting(False, "Ignore llm_suitability.json.", flag=True)
    sample: Count | None = setting(None, "A random choice of this many tasks.", flag="N")
    smoke: bool = setting(False, "One small task, one run per arm.", flag=True)
    seed: int = setting(0, "Seeds the sample, the split and the search.", flag="N")
    allow_network: bool = setting(
        False, "Give a Harbor task's agent and verifier the network that it asks for.", flag=True
    )
    allow_env: Names = setting(
        [], "Give Harbor tasks this variable of yours if they ask; repeat for more.", flag="NAME"
    )
    pause_background: bool = setting(
        True, "While a Harbor verifier runs, pause the agent's processes, but for servers."
    )

    @property
    def root(self) -> Path:
        return self.puzzles or bundled("puzzles")
