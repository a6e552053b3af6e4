"""Reads a cell that holds a chat, so that its last turn, the key, is kept from the agent."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from puzzletune.answers.value_matching import appears
from puzzletune.tasks.table.cells import as_text, structure_in

_ASSISTANTS = "assistant|gpt|chatgpt|model|bot|chatbot|ai|aimessage|claude|response"
_USERS = "user|human|humanmessage|prompter|customer|system|instruction"
_SPEAKER_FIELDS = ("role", "from", "speaker", "author", "sender", "type")
_TEXT_FIELDS = ("content", "value", "text", "parts", "message", "utterance", "tool_calls")
_CHAT_FIELDS = ("messages", "conversations", "contents")
_WORDS_AROUND_A_KEY = 4
_TURN = re.compile(
    rf"(?im)^[#* ]*({_ASSISTANTS}|{_USERS}|agent|answer|a|question|q)\**:\**"
    r"|<\|im_start\|>(\w+)|<\|start_header_id\|>(\w+)<\|end_header_id\|>|<start_of_turn>(\w+)"
    r"|<\|(user|assistant|system)\|>|\[/?(INST)\]"
    rf"|^#+ ({_ASSISTANTS}|{_USERS})$|(?:### ?|(?<=\s))(?-i:(USER|ASSISTANT|Human|Assistant)):"
)


class Chat(NamedTuple):
    question: str
    """All but the last turn."""
    reply: str
    """The last turn."""
    by_assistant: bool
    """Whether a field of the last turn says that it is the assistant's."""
    turns: int = 0
    """How many the question has, if it is a list with one turn in each item."""


def chat_in(cell: Any, *, transcripts: bool = True) -> Chat | None:
    """A list of turns, the same as JSON in a text, or a transcript with a name before each turn."""
    turns = structure_in(cell) if isinstance(cell, str) else cell
    if isinstance(turns, Mapping):
        named = (each for name, each in turns.items() if len(turns) == 1 or name in _CHAT_FIELDS)
        turns = next(filter(_is_chat, named), None)
    if hasattr(turns, "tolist"):  # A DataFrame holds its lists as arrays.
        turns = turns.tolist()
    if not _is_chat(turns):
        return _transcript_in(cell) if transcripts and isinstance(cell, str) else None
    spoken = [each for turn in turns for each in _turns_in(turn)]
    while len(spoken) > 1 and not spoken[-1][1] and not _is_assistant(spoken[-1][0]):
        spoken.pop()
    speakers, texts = zip(*spoken, strict=True)
    asked = len(spoken)
    while asked and _is_assistant(speakers[asked - 1]):
        asked -= 1
    last = min(asked, len(spoken) - 1)
    said = [
        text
        if re.fullmatch(f"(?i){_ASSISTANTS}|{_USERS}|tool|developer", who)
        else f"{who}: {text}"
        for who, text in zip(speakers[:last], texts, strict=False)
    ]
    kept = last if len(spoken) <= len(turns) else 0
    return Chat("\n\n".join(said), texts[-1], asked < len(spoken), kept)


def ends_in_keys(cells_and_keys: Iterable[tuple[Any, str]]) -> bool:
    """Whether most chats of a column end in their row's key, whoever is said to speak it."""
    chats = [(chat, key) for cell, key in cells_and_keys if (chat := chat_in(cell))]
    return 2 * sum(_gives(chat, key) for chat, key in chats) > len(chats)


def _gives(chat: Chat, key: str) -> bool:
    """A key that the question offers too is given only by a reply that says little else."""
    is_short = len(chat.reply.split()) <= len(key.split()) + _WORDS_AROUND_A_KEY
    shown = bool(chat.question) and appears(key, chat.reply)
    return shown and (is_short or not appears(key, chat.question))


def history_in(cell: Any, key: str) -> str:
    """A context may be the chat before the question. Its last turn stays, unless it is the key."""
    chat = chat_in(cell, transcripts=False)
    return chat.question if chat and chat.by_assistant and _gives(chat, key) else as_text(cell)


def asked_in(cell: Any, *, ends_in_key: bool) -> str:
    """What the agent may see of a cell."""
    chat = chat_in(cell, transcripts=ends_in_key)
    return chat.question if chat and (chat.by_assistant or ends_in_key) else as_text(cell)


def without_reply(cell: Any, *, ends_in_key: bool) -> Any:
    """The same for a program, for which a list of turns stays a list."""
    chat = chat_in(cell, transcripts=ends_in_key)
    if not (chat and (chat.by_assistant or ends_in_key)):
        return cell
    return cell[: chat.turns] if isinstance(cell, list) and chat.turns else chat.question


def _is_assistant(speaker: str) -> bool:
    return bool(re.fullmatch(f"(?i){_ASSISTANTS}", speaker))


def _is_chat(turns: Any) -> bool:
    return isinstance(turns, list | tuple) and bool(turns) and all(map(_is_turn, turns))


def _is_turn(turn: Any) -> bool:
    if isinstance(turn, Mapping):
        names = {str(name).lower() for name in turn}
        return bool(names & {*_SPEAKER_FIELDS} and names & {*_TEXT_FIELDS}) or _by_speaker(turn)
    is_pair = isinstance(turn, list | tuple) and len(turn) == 2
    return is_pair and bool(re.fullmatch(f"(?i){_ASSISTANTS}|{_USERS}", str(turn[0])))


def _by_speaker(turn: Mapping[Any, Any]) -> bool:
    """As `{"user": "Hi"}` is, or `{"user": "Hi", "assistant": "Hello"}`."""
    speakers = (re.fullmatch(f"(?i){_ASSISTANTS}|{_USERS}", str(name)) for name in turn)
    return bool(turn) and all(speakers)


def _turns_in(item: Any) -> list[tuple[str, str]]:
    if isinstance(item, Mapping) and _by_speaker(item):
        return sorted(map(_turn, item.items()), key=lambda turn: _is_assistant(turn[0]))
    return [_turn(item)]


def _turn(turn: Any) -> tuple[str, str]:
    """Who speaks, and what they say."""
    if isinstance(turn, Mapping):
        fields = {str(name).lower(): value for name, value in turn.items()}
        speaker = next(fields[name] for name in _SPEAKER_FIELDS if name in fields)
        said = next(fields[name] for name in _TEXT_FIELDS if name in fields)
    else:
        speaker, said = turn
    if isinstance(said, list):  # In parts, as Gemini and OpenAI write them.
        parts = (each.get("text", each) if isinstance(each, Mapping) else each for each in said)
        said = "\n".join(map(as_text, parts))
    return str(speaker), as_text(said)


def _transcript_in(cell: str) -> Chat | None:
    marks = list(_TURN.finditer(text := as_text(cell)))
    if len(marks) < 2 or re.fullmatch(f"(?i){_USERS}|q|question", "".join(marks[-1].groups(""))):
        return None
    reply = text[marks[-1].end() :].strip()
    if not reply or re.search(r"(?m)^B:", reply):  # Then `A:` opens the choices, and no answer.
        return None
    return Chat(text[: marks[-1].start()].strip(), reply, False)
