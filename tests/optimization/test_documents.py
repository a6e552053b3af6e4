"""Edits to a Markdown file, and the check for lines copied from a task."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from puzzletune.optimization.copied_lines import CopiedLines
from puzzletune.optimization.gepa_search.document import Document, PartEdit
from puzzletune.optimization.gepa_search.parts import is_rule, leaves_a_block_open

FRONT_MATTER = "---\nname: notes\ntags:\n  - one\n---"
HEADINGS = ["# Title  ", "## Café ##", "Underlined\n======"]
FIXED = [*HEADINGS, "<!-- a\n# comment -->", "***", "<details>", "##\xa0Typed"]
ADVICE = [
    "A sentence.",
    "- first\n  - nested\n- second",
    "1. one\n2. two",
    "```sh\n# no heading\n\nmake\n```",
    "| key | value |\n|---|---|\n| a | b |",
    "> Quoted.",
]


def headings(text):
    tokens = MarkdownIt().parse(text.removeprefix("\ufeff"))
    return [tokens[n + 1].content for n, token in enumerate(tokens) if token.type == "heading_open"]


@given(st.text("\ufeff\r\n\t\x0b\x85 #-`|<!>1.a"))
def test_any_text_comes_back_as_it_was(text):
    assert Document(text).edited([]) == text


@given(
    st.lists(st.sampled_from(FIXED + ADVICE), max_size=8),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["add", "replace", "delete"]),
    st.integers(0, 100),
)
def test_an_edit_changes_nothing_but_its_rule(blocks, newline, bom, op, pick):
    text = bom + "\n\n".join([FRONT_MATTER, *blocks, "The end.", ""]).replace("\n", newline)
    document = Document(text)
    rules = [number for number, part in enumerate(document.parts) if is_rule(part)]
    rule = rules[pick % len(rules)]
    change = (
        PartEdit("NEW", None, rule) if op == "add" else PartEdit("NEW" * (op == "replace"), rule)
    )
    edited = document.edited([change])

    lines = text.splitlines(keepends=True)
    if op != "add":
        start = sum(part.count("\n") + 1 for part in document.parts[:rule])
        del lines[start : start + document.parts[rule].count("\n") + 1]
    kept = [line for line in edited.splitlines(keepends=True) if "NEW" not in line]
    assert list(filter(str.strip, kept)) == list(filter(str.strip, lines))
    assert edited.count("NEW") == (op != "delete")
    assert edited.count("\n") == edited.count(newline)
    assert headings(edited) == headings(text)
    assert document.parts[rule] not in [FRONT_MATTER, *FIXED]


@pytest.mark.parametrize(
    ("text", "change", "wanted"),
    [
        ("", PartEdit("New.", None), "New.\n"),
        ("# A", PartEdit("New.", None), "# A\n\nNew."),
        ("* a\n  * b\n* c\n", PartEdit("- New.", None, 0), "* a\n  * b\n* New.\n* c\n"),
        ("  3) a\n     goes on\n", PartEdit("New.", 0), "  3) New.\n"),
        ("- a\n  ```\n  b\n  ```\n", PartEdit("```\nc\n```", 1), "- a\n  ```\n  c\n  ```\n"),
        ("- a\n  ```\n  b\n  ```\n", PartEdit("```\n  c\n  ```", 1), "- a\n  ```\n  c\n  ```\n"),
        ("|k|\n|-|\n|a|\n|b|\n", PartEdit("New.", None, 1), "|k|\n|-|\n|a|\n|b|\n\nNew.\n"),
    ],
)
def test_new_text_fits_its_place(text, change, wanted):
    assert Document(text).edited([change]) == wanted


def test_an_edit_may_not_swallow_the_rest_of_the_file():
    texts = ("```sh\nmake", "<!-- note", "```sh\nmake\n```", "Use `make`.")
    assert list(map(leaves_a_block_open, texts)) == [True, True, False, False]


PATCH = """\
--- a/slots.py
+++ b/slots.py
@@ -1,2 +1,4 @@
+import itertools
 limit = round_down(visible_limit, 15)
+    return merge_slots(sorted(meetings), gap=15)
+    shown = parse_clock(given_time)
"""


@pytest.mark.parametrize(
    ("line", "copied"),
    [
        ("Write `merge_slots( sorted(meetings), gap = 15 )` there.", True),
        ("Sort the meetings before you merge their slots.", False),
        ("import itertools", False),
        ("limit = round_down(visible_limit, 15)", False),
        ("shown = parse_clock(given_time)", False),
        ("Run python -m pytest tests/slots -x.", False),
    ],
)
def test_only_a_particular_line_that_the_agent_cannot_see_is_a_copy(line, copied):
    hidden = [PATCH, "python -m pytest tests/slots -x"]
    statement = "Start with shown = parse_clock(given_time)"
    copies = CopiedLines("")
    copies.protect(SimpleNamespace(name="t", hidden_texts=hidden, statement=statement, files={}))
    assert copies.source_of(line) == ("t" if copied else None)
