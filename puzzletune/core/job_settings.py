"""The settings that the runner and the graders use."""

from typing import Annotated

from pydantic import Field

from puzzletune.core.settings import Money, Positive, Strict, setting


class JobSettings(Strict):
    """The job."""

    runs: Annotated[int, Field(ge=1, le=10_000)] = setting(
        1, "Rollouts per task and arm.", flag="N"
    )
    parallel: Annotated[int, Field(ge=1, le=1024)] = setting(1, "Rollouts at once.", flag="N")
    max_cost: Money | None = setting(None, "A cap on the whole job, across resumes.", flag="USD")
    request_timeout: Positive = setting(
        600.0, "Seconds of silence after which a model call is tried again."
    )
    retries: Annotated[int, Field(ge=0, le=100)] = setting(
        8, "Further tries of a failing model call."
    )


class GradingSettings(Strict):
    """Grading by hidden tests, or by a scorer of your own."""

    grading_image: str = setting(
        "ghcr.io/multimodal-art-projection/nl2repobench/{name}:1.0",
        "The image that holds a repository's tests, if its folder does not.",
    )
    grading_network: bool = setting(
        False, "Let a task's tests, and so the agent's code, use the network.", flag=True
    )
    grading_timeout: Positive = setting(1800.0, "Seconds for each test command.")
    test_timeout: Positive = setting(120.0, "Seconds for each test.")
    scorer_timeout: Positive | None = setting(
        None, "Seconds for one call of your own scorer. Unset: `timeout`."
    )
