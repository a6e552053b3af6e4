"""Reads a cell that holds a chat, so that its last turn, the key, is kept from the agent.

A chat is any sequence of texts. The speakers' names may show that the last is the assistant's.
Where they do not, the keys show it: the last turn gives the key in most rows of the column.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from puzzletune.answers.answer import check_answer
from puzzletune.answers.value_matching import appears
from puzzletune.tasks.table.cells import as_text, structure_in

_ASSISTANTS = "assistant|gpt|chatgpt|model|bot|chatbot|ai|aimessage|claude|response"
_USERS = "user|human|humanmessage|prompter|customer|system|instruction"
_REPLIES = rf"{_ASSISTANTS}|outputs?|answer|a|completion|reply|target|agent|support|tutor"
_QUESTIONS = f"{_USERS}|inputs?|prompt|query|question|q"
_SPEAKER_FIELDS = ("role", "from", "speaker", "author", "sender", "type")
_TEXT_FIELDS = ("content", "value", "text", "parts", "message", "utterance", "tool_calls")
_CHAT_FIELDS = r"messages|conversations?|contents|turns|history|dialog(?:ue)?|chat"
_WORDS_AROUND_A_KEY = 4
_LONGEST_KEY = 200
_SHARE_OF_NAMED, _SHARE_OF_OTHERS = 0.5, 0.8
"""More than this share of a column's chats must end in the key. Lists of two do so in half."""
_TURN = re.compile(
    rf"(?im)^[#* ]*({_REPLIES}|{_USERS}|input|question|q)\**:\**"
    r"|<\|im_start\|>(\w+)|<\|start_header_id\|>(\w+)<\|end_header_id\|>|<start_of_turn>(\w+)"
    r"|<\|?(user|assistant|system)\|?>|\[/?(INST)\]"
    rf"|^#+ ({_ASSISTANTS}|{_USERS})$|(?:### ?|(?<=\s))(?-i:(USER|ASSISTANT|Human|Assistant)):"
)
_ANY_NAME = re.compile(r"(?m)^[\[*]{0,2}(\w[\w .]{0,20}?)[\]*]{0,2}:\** ")
_SECTIONS = r"context|passage|text|options?|choices?|labels?|categories|candidates|hint|[b-j]"
"""Names of the parts of a question, which are no speakers."""


class Chat(NamedTuple):
    question: str
    """All but the last turn."""
    reply: str
    """The last turn."""
    by_assistant: bool = False
    """Whether a field of the last turn says that it is the assistant's."""
    turns: int = 0
    """How many the question has, if it is a list with one turn in each item."""
    is_named: bool = True
    """Whether its speakers have a chat's usual names. If not, it may be a list of passages."""

    def gives(self, keys: Iterable[str], *, is_question: bool = False) -> bool:
        """Whether the last turn answers with one of the keys, and does not merely hold it."""
        answers = self.is_named or is_question or self.question.rstrip().endswith(("?", "？"))
        for key in keys:
            if not (self.question and appears(key, self.reply)):
                continue
            is_short = len(self.reply.split()) <= len(key.split()) + _WORDS_AROUND_A_KEY
            if is_short or (answers and not appears(key, self.question)):
                return True
            if answers and len(key) <= _LONGEST_KEY and check_answer(key, self.reply).correct:
                return True
        return False

    def before_reply(self, cell: Any) -> Any:
        """What a program gets of the cell. A list of turns stays a list."""
        return cell[: self.turns] if isinstance(cell, list) and self.turns else self.question


def chat_in(cell: Any, *, transcripts: bool = True) -> Chat | None:
    """A list of turns, the same as JSON in a text, or a transcript with a name before each turn."""
    items = structure_in(cell) if isinstance(cell, str) else cell
    if isinstance(items, Mapping):
        named = (v for name, v in items.items() if len(items) == 1 or _is(_CHAT_FIELDS, name))
        items = next((each for each in named if isinstance(each, list)), [items])
    if hasattr(items, "tolist"):  # A DataFrame holds its lists as arrays.
        items = items.tolist()
    if not isinstance(items, list | tuple):
        return _transcript_in(as_text(cell)) if transcripts and isinstance(cell, str) else None
    by_item = list(map(_turns_in, items))
    if not (by_item and all(by_item)):
        return None
    spoken = [turn for turns in by_item for turn in turns]
    while len(spoken) > 1 and not spoken[-1][1] and not _is(_ASSISTANTS, spoken[-1][0]):
        spoken.pop()
    asked = len(spoken)
    while asked and _is(_ASSISTANTS, spoken[asked - 1][0]):
        asked -= 1
    last, is_plain = min(asked, len(spoken) - 1), f"|{_ASSISTANTS}|{_USERS}|tool|developer"
    said = (text if _is(is_plain, who) else f"{who}: {text}" for who, text in spoken[:last])
    kept = last if len(spoken) <= len(items) else 0
    return Chat("\n\n".join(said), spoken[-1][1], asked < len(spoken), kept, bool(spoken[-1][0]))


def ends_in_keys(cells: Sequence[tuple[Any, Sequence[str]]], *, is_question: bool) -> bool:
    """Whether most chats of a column end in their row's key, whoever is said to speak it."""
    chats = [(chat, keys) for cell, keys in cells if (chat := chat_in(cell))]
    needed = sum(_SHARE_OF_NAMED if chat.is_named else _SHARE_OF_OTHERS for chat, _ in chats)
    return sum(chat.gives(keys, is_question=is_question) for chat, keys in chats) > needed


def _is(names: str, name: object) -> bool:
    return bool(re.fullmatch(names, str(name), re.IGNORECASE))


def _turns_in(item: Any) -> list[tuple[str, str]]:
    """Who speaks, if that is given, and what they say. Empty if the item is no part of a chat."""
    if isinstance(item, str):
        return [("", as_text(item))]
    if isinstance(item, list | tuple) and len(item) == 2:
        if _is(f"{_ASSISTANTS}|{_USERS}", item[0]):
            return [(item[0], _said(item[1]))]
        return [("", as_text(each)) for each in item] if isinstance(item[0], str) else []
    if not isinstance(item, Mapping):
        return []
    fields = {str(name).lower(): value for name, value in item.items()}
    speakers = [fields[name] for name in _SPEAKER_FIELDS if name in fields]
    if speakers and (texts := [fields[name] for name in _TEXT_FIELDS if name in fields]):
        return [(str(speakers[0]), _said(texts[0]))]
    # Each field is a turn, as in `{"user": "Hi"}` or `{"input": "Hi", "output": "Hello"}`.
    turns = sorted(((n, _said(v)) for n, v in fields.items()), key=lambda t: _is(_REPLIES, t[0]))
    if all(_is(f"{_ASSISTANTS}|{_USERS}", name) for name in fields):
        return turns
    is_pair = _is(_REPLIES, turns[-1][0]) and any(_is(_QUESTIONS, name) for name in fields)
    return [*turns[:-1], ("reply", turns[-1][1])] if is_pair else []


def _said(text: Any) -> str:
    if not isinstance(text, list):
        return as_text(text)
    parts = (each.get("text", each) if isinstance(each, Mapping) else each for each in text)
    return "\n".join(map(as_text, parts))  # In parts, as Gemini and OpenAI write them.


def _transcript_in(text: str) -> Chat | None:
    usual, others = list(_TURN.finditer(text)), list(_ANY_NAME.finditer(text))
    marks = usual if len(usual) > 1 else others
    if len(marks) < 2 or _is(f"{_QUESTIONS}|{_SECTIONS}", last := "".join(marks[-1].groups(""))):
        return None
    question = text[: marks[-1].start()].strip()
    if marks is others and not question.endswith("?") and all(m[1] != last for m in marks[:-1]):
        return None  # It is a form, whose last field may be what is to be extracted.
    reply = text[marks[-1].end() :].strip()
    if not reply or re.search(r"(?m)^B:", reply):  # Then `A:` opens the choices, and no answer.
        return None
    return Chat(question, reply, is_named=marks is usual)
