"""The two ways a job ends early. Each message names the cause and the remedy."""


class InputError(Exception):
    """A file, flag or setting is wrong (exit code 2)."""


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


class SandboxFault(RolloutFault):
    status = "sandbox_error"
