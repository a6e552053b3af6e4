"""The classes of failure and the bounds of partial credit, which all kinds of task share."""

FAILURES = {
    "format": "The agent did not submit one clear answer in the required place and form.",
    "timeout": "The agent ran out of time.",
    "limit": "The agent ran out of steps, context or money.",
    "crash": "The agent's code ended in an error.",
    "early_guess": "The agent submitted an answer that it had not computed.",
    "ignored_constraint": "The agent computed an answer, but went astray from the statement.",
    "imprecise": "The agent's answer was close, but not exact to the digits asked for.",
    "wrong": "The agent's answer was wrong.",
}
MOST_PARTIAL_CREDIT = 0.5
"""So that a prompt which passes half the time outranks one that only ever comes close."""
WELL_FORMED = 0.1
NO_PROGRESS = (0.0, round(MOST_PARTIAL_CREDIT * WELL_FORMED, 4))
"""The credits of a rollout that got nowhere, without and with a well-formed submission."""
