"""Makes a request's thinking agree with its other fields, as Claude demands."""

from puzzletune.core.model import Message

_SMALLEST_BUDGET = 1024
_LOWEST_TOP_P = 0.95


def reconciled(body: Message, ours: Message) -> Message:
    """Settles conflicts in a request that has the arm's fields, `ours`, on top. The arm's win."""
    thinking = body.get("thinking")
    if not isinstance(thinking, dict) or thinking.get("type") == "disabled":
        return _without_thinking(body) if "thinking" in ours else body
    if "thinking" in ours:
        body = {k: v for k, v in body.items() if k in ours or k not in _against_thinking(body)}
    elif _against_thinking(ours):
        return _without_thinking(body)
    budget, most = thinking.get("budget_tokens"), body.get("max_tokens")
    if not (isinstance(budget, int) and isinstance(most, int)) or budget < most:
        return body
    if "max_tokens" not in ours:  # The agent chose its limit for the answer alone.
        return body | {"max_tokens": most + budget}
    if "thinking" in ours:  # The provider's refusal tells the user of the conflict.
        return body
    if most // 2 < _SMALLEST_BUDGET:
        return _without_thinking(body)
    return body | {"thinking": thinking | {"budget_tokens": most // 2}}


def _against_thinking(fields: Message) -> set[str]:
    top_p = fields.get("top_p")
    conflicts = {
        "temperature": fields.get("temperature") not in (None, 1),
        "top_k": fields.get("top_k") is not None,
        "top_p": isinstance(top_p, int | float) and top_p < _LOWEST_TOP_P,
    }
    return {name for name, conflict in conflicts.items() if conflict}


def _without_thinking(body: Message) -> Message:
    """Turns thinking off, and drops Claude Code's edit to clear it, which would be refused."""
    body = body | {"thinking": {"type": "disabled"}}
    managed = body.get("context_management")
    if isinstance(managed, dict) and isinstance(managed.get("edits"), list):
        edits = [edit for edit in managed["edits"] if "clear_thinking" not in str(edit)]
        body["context_management"] = managed | {"edits": edits}
        if not edits:
            del body["context_management"]
    return body
