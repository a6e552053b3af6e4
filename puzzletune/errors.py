"""What ends a job or a rollout early. Each message names the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal


class InputError(Exception):
    """A file, flag or setting is wrong (exit code 2)."""


class Unsupported(InputError):
    """A task is well formed, and needs something that puzzletune does not offer."""


class Unusable(InputError):
    """A task cannot be run or graded as things are. A job sets it aside, and goes on."""


class JobStopped(BaseException):
    """The job cannot go on now, and the same command resumes it (exit code 1).

    It is no `Exception` because DSPy and GEPA turn every `Exception` into a score of zero.
    """


class ProviderError(JobStopped):
    """The model provider refuses every call: a bad key, no credit, an unknown model."""


class SandboxError(JobStopped):
    """No sandbox can be started."""


class CostCapReached(JobStopped):
    """The job has spent what it may."""


class RolloutFault(JobStopped):
    """The infrastructure failed one rollout. It gets no score; others may still succeed."""

    status = "infrastructure_error"


class ProviderFault(RolloutFault):
    status = "provider_error"


class ProviderRefusal(ProviderFault):
    """The provider refused this rollout's content, and may refuse its task every time."""

    status = "refused"


class SandboxFault(RolloutFault):
    status = "sandbox_error"


class ScorerFault(RolloutFault):
    """The scorer raised, or gave no score. The agent's work is kept, to be scored again."""

    status = "scorer_error"


class Carried(JobStopped):
    """Takes an ordinary exception through DSPy and GEPA. Closing the job raises the original."""

    def __init__(self, error: Exception) -> None:
        super().__init__(str(error))
        self.error = error


@contextmanager
def never_a_score(*outcomes: type[Exception]) -> Iterator[None]:
    """Wraps code that DSPy calls, so that it can swallow no exception but `outcomes`."""
    try:
        yield
    except outcomes:
        raise
    except Exception as error:
        raise Carried(error) from error


class LimitReached(Exception):
    """A rollout met one of its limits. That is the agent's own outcome, and its work is graded."""

    ending: Literal["context_limit", "timeout", "cost_limit"]


class ContextFull(LimitReached):
    """The conversation no longer fits the model."""

    ending = "context_limit"


class OutOfTime(LimitReached):
    """The rollout's time ran out while the model was at work."""

    ending = "timeout"


class OutOfMoney(LimitReached):
    """The rollout has spent its `rollout_cost_limit`."""

    ending = "cost_limit"
