"""Signs that a verifier gave a low reward because it could not run, and not for the work."""

import re

NO_ROUTE, DOWNLOAD_FAILED, MISSING = "tried_the_network", "download_failed", "missing_program"
"""Keys of a grade's `details`."""
_NO_NETWORK = re.compile(
    r"could not resolve|temporary failure (?:in name resolution|resolving)|network is unreachable"
    r"|failed to (?:fetch|download|lookup address)|EAI_AGAIN|getaddrinfo ENOTFOUND"
    r"|could not find a version that satisfies",
    re.IGNORECASE,
)
_NOT_FOUND = re.compile(
    r"^/tests/test\.sh: (?:line )?\d+: ([\w.+-]+): (?:command )?not found"
    r"|^\S*python[\d.]*: No module named (pytest)$",
    re.MULTILINE,
)


def lacks_network(output: str) -> bool:
    return bool(_NO_NETWORK.search(output))


def symptoms_of(output: str, *, unrouted: bool, statement: str) -> dict[str, object]:
    """The signs in a verifier's output that it could not run.

    `unrouted` says that it sent a packet with no route. A missing program that the `statement`
    names is the agent's to supply.
    """
    names = ("".join(groups) for groups in _NOT_FOUND.findall(output))
    missing = next((name for name in names if name == "pytest" or name not in statement), None)
    seen = {NO_ROUTE: unrouted, DOWNLOAD_FAILED: lacks_network(output), MISSING: missing}
    return {key: value for key, value in seen.items() if value}
