"""What survives a search, where new rules stand, the tidying, and hard limits."""

import json
import random
import re

import pytest

from puzzletune.errors import InputError
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.cuts import check_can_shorten
from puzzletune.optimization.gepa_search.document import Document, PartEdit
from puzzletune.optimization.gepa_search.draft import only_gains_words
from puzzletune.optimization.gepa_search.edits import extends
from puzzletune.optimization.gepa_search.engine import run_gepa
from puzzletune.optimization.gepa_search.screening import Screening
from puzzletune.optimization.gepa_search.sentences import SentenceDocument
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.tidying import tidied
from puzzletune.optimization.gepa_search.view import View
from puzzletune.prompts.keep import without_markers
from puzzletune.prompts.reading import as_begun
from puzzletune.tasks.select import select_tasks
from puzzletune.tasks.settings import SelectionSettings
from testbed.server import Say
from testbed.tables import write_csv
from testbed.worlds import HABITS, Kind, World, reply_to, simulated_search

PROTECTED = [
    "You work for {{shop}}.",
    "Today is ${today}.",
    "Greet %(name)s first.",
    "Sign as [AGENT NAME].",
    "Reply with the label only.",
    "只回答数字。",
    "Run it so:\n\n```sh\nmake\tall\n\nmake test\n```",
    'The record has this shape:\n{\n  "id": 1,\n  "note": "Late. Very late."\n}',
    "<!-- keep -->\nNever show an IBAN. Not even in part.\n\n- Ask  first.\n<!-- /keep -->",
    "Answer in this format:\n- the label\n- one reason",
    "## Output format\n\nFirst the label. Then a reason.\n\n## More",
]
PLAIN = [
    "## Tone",
    "Be calm at all times. Thank the customer. Say what happens next.",
    "- Read the whole ticket.\n- Look up the order.\n\t- Then its parcel.",
    "1. Sort it.\n2. Check it.\n3. Send it.",
    "Old tickets come first, since their writers have waited longest.",
]


def search_on(world, prompt, rollouts=10, **settings):
    search = simulated_search(world, rollouts)
    search.baseline = Candidate({"prompt": prompt})
    search.settings = search.settings.model_copy(update=settings)
    search.entries.clear()
    search.__post_init__()
    return search


class Careless(World):
    """Reflection that deletes, rewrites and merges at random, and sometimes helps."""

    def reflect(self, messages, draw, **options):
        request, luck = messages[-1]["content"], random.Random(f"{self.seed} {draw}")
        count = len(re.findall(r"(?m)^\d+\. ", request)) or 1

        def number():
            return luck.randint(1, count)

        def text():
            junk = ["Use {answer}.", "<!-- /keep -->", "```", "## New\nBe quick.", "Hm. " * 90]
            return luck.choice([f"Mind the {habit}." for habit in HABITS] * 2 + junk)

        edits = [{"op": "delete", "rule": number()} for _ in range(4)]
        edits += [{"op": "replace", "rule": number(), "text": text()} for _ in range(3)]
        edits += [{"op": "add", "text": text(), "after": number(), "scope": "narrow"}]
        edits += [{"op": "add", "text": text(), "under": luck.choice(["Tone", "Care", ""])}]
        lines = re.findall(r"(?m)^\[(\d+)( new| fixed)?\] (.*)", request) or [(1, "", "")]
        new = [n for n, mark, _ in lines if mark == " new"] or [1]
        steps = [
            {"lines": [luck.choice(new)], "text": f"{line} {text()}", key: at}
            for key in ("after", "into", "into", "said_by", "here") * 3
            for at, _, line in [luck.choice(lines)]
        ]
        changes = re.findall(r"(?s)<before>\n(.*?)\n</before>\n<after>\n(.*?)\n</after>", request)
        verdicts = [{"change": n, "sound": careful(*x)} for n, x in enumerate(changes, 1)]
        answer = {"edits": edits, "steps": steps, "verdicts": verdicts}
        whole = luck.random() < 0.2
        reply = f"```\n{text()}\n```" if whole else json.dumps(answer)
        return reply_to(request, reply)


@pytest.mark.parametrize("seed", range(6))
def test_careless_reflection_loses_no_protected_text_and_passes_no_limit(seed):
    luck = random.Random(seed)
    protected = luck.sample(PROTECTED, 5)
    prompt = "\n\n".join(["# Tickets", *luck.sample(protected + PLAIN, 5 + len(PLAIN))])
    limit = len(prompt) + (-luck.randint(1, 120), luck.randint(0, 150))[seed % 2]
    search = search_on(Careless(Kind(0.6, 0.95), seed), prompt, 28, max_prompt_chars=limit)
    run_gepa(search)

    others = [e.candidate for e in search.entries.values() if e.candidate != search.baseline]
    assert others
    for candidate in [*others, search.best]:
        assert candidate.size <= limit
        assert "{answer}" not in candidate.text
        for block in protected:
            lines = [line for line in block.split("\n") if line != "## More"]
            assert "\n".join(lines).strip().split("\n\nFirst")[0] in candidate.text
            assert all(line in candidate.text.split("\n") for line in lines)


@pytest.mark.parametrize("line", [*PLAIN[1:], "Refund up to $50.", "See [the docs](a.md)."])
def test_an_ordinary_line_is_not_protected(line):
    assert not Document(line).protected


def test_keep_markers_are_not_sent():
    marked = "One.\n<!-- keep -->\n\tTwo. <!--KEEP-->Three.\n<!-- /keep -->"
    assert without_markers(marked) == "One.\n\tTwo. Three."


def state_of(prompt, tasks=None, **settings):
    world = World(Kind(0.5, 0.9), 0)
    world.tasks = tasks or world.tasks
    return SearchState(search_on(world, prompt, **settings))


def with_edits(state, *edits):
    """Takes in additions, as if they answered the first five tasks. Gives all the rules."""
    view = View(state.book, frozenset())
    screening = Screening(state, view, [task.name for task in state.tasks[:5]], "prompt")
    for edit in view.read(json.dumps({"edits": [{"op": "add", **edit} for edit in edits]})):
        screening.take(edit)
    state.add_rules(screening.rules)
    return frozenset(range(len(state.book.rules)))


@pytest.mark.parametrize(
    ("wanted", "place"),
    [
        ("Sort it.\nNEW\n\nTicket: {body}\nAnswer:", {}),
        ("Sort it.\nNEW\n\n## Examples\n\nQ: late\nA: post\n\nQ: torn\nA: goods", {"after": 2}),
        ('Shape:\n{\n  "a": 1\n}\n\nNEW\n\nBe kind.', {"after": 2}),
        ("<!-- keep -->\nOne.\nTwo.\n<!-- /keep -->\n\nNEW\n\nBe kind.", {"after": 1}),
        ("Be kind.\nNEW\n<!-- keep -->\nOne.\nTwo.", {"after": 2}),
        ("1. One.\n2. Two.\n3. NEW\n\nBe kind.", {"after": 1}),
        ("## A\n\n* a\n* NEW\n\n---\n\n## B\n\nb", {"under": "A"}),
        ("## A\n\n* a\n* NEW\n\n## References\n\n* b", {}),
        ("Steps:\n* One.\n* NEW", {"after": 1}),
        ("<rules>\nOne.\nNEW\n</rules>\n<data>\nTwo.\n</data>", {"under": "rules"}),
        ("# T\n\n## Tone\n\n* Calm.\n* NEW\n\n### Sub\n\nOne.", {"under": "## tone"}),
    ],
)
def test_a_new_rule_finds_a_fitting_place(wanted, place):
    state = state_of(re.sub(r"\n+(\* |3\. )?NEW", "", wanted))
    rules = with_edits(state, {"text": "NEW", **place})
    assert state.book.candidate(rules).text == wanted


def test_rules_gather_under_a_new_heading_or_in_the_section_on_their_subject():
    start, end = "# Desk\n\n## Parcels\n\n* Track the parcel.\n", "\n## Output format\n\nA label."
    state = state_of(f"{start}\n## Tone\n\n* Be calm.\n{end}")
    rules = with_edits(
        state,
        {"text": "Check the fee.", "under": "Refunds"},
        {"text": "Weigh a parcel."},
        {"text": "## refunds\n- Ask for the receipt."},
    )
    assert state.book.candidate(rules).text == (
        f"{start}* Weigh a parcel.\n\n## Tone\n\n* Be calm.\n\n"
        f"## Refunds\n\n* Check the fee.\n* Ask for the receipt.\n{end}"
    )


def test_a_cut_takes_one_sentence_and_leaves_no_bare_heading():
    document = SentenceDocument(
        "# A\n\n- One is 1.5, e.g. so. Two.\n\n## B\n\nDo:\n- Three.\n\n## C\n\nEnd."
    )
    cuts = [PartEdit("", n) for n in document.cuttable if re.search("One|Three", document.parts[n])]
    assert document.edited(cuts) == "# A\n\n- Two.\n\n## C\n\nEnd."


def test_a_limit_below_the_protected_text_is_refused():
    with pytest.raises(InputError, match="17 of the prompt's 26 characters are protected"):
        check_can_shorten(Candidate({"prompt": "Be kind. Sort {body} well."}), 10)


def test_shortening_keeps_the_sentence_that_reflection_wrongly_cuts():
    class Cutting(World):
        def reflect(self, messages, draw, **options):
            request = messages[-1]["content"]
            cuts = re.findall(r"(?m)^(\d+)\. (?:Note|Mind the parity)", request)
            edits = [{"op": "delete", "rule": n} for n in cuts if "shortening" in request]
            return reply_to(request, json.dumps({"edits": edits}))

    vital = [f"Mind the {habit}." for habit in HABITS]
    prompt = " ".join(
        [*vital, "Hide each IBAN.", *(f"Note the sign {c}{c}." for c in "abcdefghijkl")]
    )
    world = Cutting(Kind(0.2, 0.95), 0)
    search = search_on(world, prompt, 60, max_prompt_chars=len(prompt) // 2)
    run_gepa(search)

    assert search.best.size <= len(prompt) // 2
    assert search.best.text.startswith(" ".join([*vital, "Hide each IBAN."]))
    named = [rule.text for rule in search.rules if rule.fate == "kept"]
    gone = [x for x in re.findall(r"Note.*?\.", prompt) if x not in search.best.text]
    assert sorted(named) == [f"Removed your line: {sentence}" for sentence in gone]


OWN = [
    "# Desk",
    "## Sorting\n\n- Sort it.\n- Only bills go to 'money'.\n- Reply with the team only.",
    "---",
    "## Tone\n\nBe calm.",
]
NEW = [
    {"text": "Late parcels go to `post`.", "after": 1},
    {"text": "Send a ticket on a delay to `post` in 2 days.", "after": 1},
    {"text": 'Refunds go to "money".', "under": "Refunds"},
    {"text": "Stay cool.", "after": 4},
]
UNTIDY = """\
# Desk

## Sorting

- Sort it.
- Late parcels go to `post`.
- Send a ticket on a delay to `post` in 2 days.
- Only bills go to 'money'.
- Reply with the team only.

---

## Tone

Be calm.

Stay cool.

## Refunds

Refunds go to "money"."""
MERGED = "- Late parcels go to `post` within 2 days."
AMENDED = "- Only bills and refunds go to 'money'."


def careful(before, after):
    return after.endswith(".")


def tidy(*steps, judge=careful, **settings):
    """The result, and the requests. `judge` stands in for the model's check of each change."""
    state, requests = state_of("\n\n".join(OWN), **settings), []
    rules = with_edits(state, *NEW)
    assert state.book.candidate(rules).text == UNTIDY

    def ask(request):
        requests.append(request)
        changes = re.findall(r"(?s)<before>\n(.*?)\n</before>\n<after>\n(.*?)\n</after>", request)
        verdicts = [{"change": n, "sound": judge(*x)} for n, x in enumerate(changes, 1)]
        listed = [] if "second pass" in request else steps
        return reply_to(request, json.dumps({"steps": listed, "verdicts": verdicts}))

    return tidied(state, rules, ask), requests


def test_a_tidying_merges_drops_and_amends_and_names_each():
    result, requests = tidy(
        {"lines": [4, 5], "text": MERGED},
        {"lines": [11], "said_by": 10},
        {"lines": [13], "into": 6, "text": AMENDED},
    )
    wanted = "\n\n".join(OWN).replace("- Only bills go to 'money'.", f"{MERGED}\n{AMENDED}")
    assert (result.candidate.text, len(requests)) == (wanted, 2)
    assert list(result.reworded.values()) == [
        MERGED[2:],
        MERGED[2:],
        f"Your line \"- Only bills go to 'money'.\" is now: {AMENDED}",
        "Already said by: Be calm.",
    ]


def test_the_details_of_an_exception_may_follow_the_owners_line():
    result, _ = tidy({"lines": [13], "into": 6, "text": f"{AMENDED}\n- Refunds come first."})
    assert f"days.\n{AMENDED}\n- Refunds come first.\n- Reply with" in result.candidate.text
    assert result.reworded[2].endswith(f"is now: {AMENDED}\nRefunds come first.")


def test_an_amended_line_is_named_when_its_details_are_indented():
    result, _ = tidy({"lines": [13], "into": 6, "text": f"{AMENDED[2:]}\n  Refunds come first."})
    assert result.reworded[2].startswith("Your line \"- Only bills go to 'money'.\" is now: ")


def test_a_hostile_tidying_changes_no_line_of_the_owners_without_naming_it():
    junk = ["==", "|-|", "## Hot.", "  More.", "- Stay cool.", "<!-- So. -->", "```\nx\n```"]
    amended = 0
    for seed in range(60):
        luck = random.Random(seed)
        blocks = [*luck.sample(PLAIN, 3), *luck.sample(PROTECTED, 2)]
        state = state_of(prompt := "\n\n".join(luck.sample(blocks, 5)))
        texts = ["Stay cool.", "Stay cool!", "Ask.\n\nThen wait.", "Mind the fee."]
        rules = with_edits(state, *({"text": x, "after": luck.randint(1, 8)} for x in texts))

        def ask(request, luck=luck):
            lines = re.findall(r"(?m)^\[(\d+)( new| fixed)?\] (.*)", request)
            steps = [
                {"lines": [n], key: at, "text": luck.choice([f"{line} So.\n{more}", more])}
                for n, mark, _ in lines
                if mark == " new"
                for key in luck.choices(["into", "into", "after", "said_by", "here"], k=3)
                for (at, _, line), more in [(luck.choice(lines), luck.choice(junk))]
            ]
            changes = re.findall(r"<change (\d+)>", request)
            verdicts = [{"change": n, "sound": int(n) != len(changes) // 2 + 1} for n in changes]
            return reply_to(request, json.dumps({"steps": steps, "verdicts": verdicts}))

        result = tidied(state, rules, ask)
        named, left = "\n".join(result.reworded.values()), result.candidate.text.split("\n")
        gone = [line for line in prompt.split("\n") if line not in left]
        assert all(f'Your line "{line.strip()}' in named for line in gone), seed
        assert not any(line in block.split("\n") for line in gone for block in PROTECTED), seed
        amended += len(gone)
    assert amended > 10


@pytest.mark.parametrize(
    ("new", "allowed"),
    [
        ("Abroad too, see https://a.org/b and **NEVER** run `rm ./x`.", True),
        ("See https://a.org/b and **never** run `rm ./x`.", False),
        ("See https://a.org/b and NEVER run `rm ./x`.", False),
        ("See https://a.org/b and **NEVER** run `rm /x`.", False),
        ("See https://a.org.net/b and **NEVER** run `rm ./x`.", False),
        ("<!-- See https://a.org/b and **NEVER** run `rm ./x`. -->", False),
    ],
)
def test_an_owners_line_keeps_its_code_and_emphasis(new, allowed):
    assert only_gains_words("See https://a.org/b and **NEVER** run `rm ./x`.", new) == allowed


def test_a_new_section_goes_where_it_takes_in_no_line_of_the_owners():
    section = "### Refunds\n\nThey go to 'money'."
    result, _ = tidy({"lines": [12, 13], "text": section, "after": 3})
    assert result.candidate.text.endswith(
        f"team only.\n\n---\n\n{section}\n\n---\n\n## Tone\n\nBe calm.\n\nStay cool."
    )


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ({"lines": [4, 5], "text": "Late parcels go to `post`."}, "It loses 2."),
        ({"lines": [4], "text": "Late parcels go to `mail`."}, "It loses `post`."),
        ({"lines": [4], "said_by": 3}, "It loses `post`."),
        ({"lines": [11], "text": "Stay cool for 7 days."}, "brings the number 7"),
        ({"lines": [11], "text": "Stay cool, {name}."}, "placeholder"),
        ({"lines": [11], "text": "Stay cool.\n\n## More\n\nYes."}, "a heading comes first"),
        ({"lines": [11], "text": "Stay cool. " * 40}, "much longer"),
        ({"lines": [11]}, "needs `lines` and a `text`"),
        ({"lines": [3, 11], "text": "Sort it coolly."}, "must be new"),
        ({"lines": [13], "into": 6, "text": "Bills and refunds go to 'money'."}, "owner's words"),
        ({"lines": [11], "into": 7, "text": "Reply with the team only, coolly."}, "be changed"),
        ({"lines": [], "into": 3, "text": "Sort it fast."}, "be changed"),
        ({"lines": [99], "after": 1}, "no line 99"),
        ({"lines": [5], "text": NEW[1]["text"].replace("2 days.", ">2 days!")}, "the meaning"),
        ({"lines": [11], "text": "Stay hot!"}, "changes the meaning"),
        ({"lines": [11], "text": "## Stay cool"}, "changes the meaning"),
        ({"lines": [4], "text": "Late parcels go to `./POST`"}, "changes the meaning"),
    ],
)
def test_an_unsound_step_is_not_taken_and_the_model_is_told_why(step, reason):
    result, requests = tidy(step)
    assert (result.candidate.text, result.reworded) == (UNTIDY, {})
    assert reason in requests[-1].partition("second pass")[2]


@pytest.mark.parametrize("verdict", [True, "perhaps"])
def test_without_a_check_to_trust_lines_only_move(verdict):
    steps = {"lines": [11], "said_by": 3}, {"lines": [13], "after": 6}
    result, requests = tidy(*steps, judge=lambda before, after: verdict)
    moved = UNTIDY.partition("\n\n## Refunds")[0].replace("'.\n", '\'.\n- Refunds go to "money".\n')
    assert (result.candidate.text, len(requests)) == (moved, 2)


def test_a_list_that_grows_is_the_owners_line_with_words_put_in():
    assert extends("Take a, b or c.", "Take a, b, c or d.")
    assert not extends("Take a, b or c.", "Take a, b or d.")
    assert not extends("First a, then b.", "First b, then a.")


def test_a_rule_that_a_reply_merges_into_the_owners_line_is_not_doubted():
    state = state_of("Take a or b.")
    view = View(state.book, with_edits(state, {"text": "Take a, b or c."}))
    edits = [{"op": "replace", "rule": 1, "text": "Take a, b or c."}, {"op": "delete", "rule": 2}]
    screening = Screening(state, view, [state.tasks[0].name], "prompt")
    for edit in view.read(json.dumps({"edits": edits})):
        screening.take(edit)
    assert (list(screening.repeated), screening.doubted) == ([0], [])


def test_a_tidying_passes_no_limit():
    longer = {"lines": [11], "text": "Stay cool, whatever they may write."}
    result, _ = tidy(longer, {"lines": [4, 5], "text": MERGED}, max_prompt_chars=len(UNTIDY) - 20)
    assert MERGED in result.candidate.text
    assert "Stay cool." in result.candidate.text


def test_a_numbered_list_keeps_no_gap():
    state = state_of("Be calm.\n\n1. Sort.")
    rules = with_edits(state, {"text": "- Check.\n- Send.", "after": 2})
    reply = json.dumps({"steps": [{"lines": [3], "after": 1}]})
    result = tidied(state, rules, lambda request: reply_to(request, reply))
    assert result.candidate.text == "Be calm.\nCheck.\n\n1. Sort.\n2. Send."


def test_one_rule_in_a_prompt_of_one_line_needs_no_tidying():
    state = state_of("Sort it.")
    rules = with_edits(state, {"text": "Check the fee."})
    assert tidied(state, rules, pytest.fail).candidate == state.book.candidate(rules)


@pytest.mark.parametrize(("examples", "quoted"), [(0, 0), (1, 1), (20, 2)])
def test_a_rule_that_quotes_a_row_counts_as_an_example(examples, quoted, tmp_path):
    rows = [f"Mrs {n}son says her parcel came torn" for n in ("Ander", "Peter", "John", "Jack")]
    lines = (json.dumps({"question": row, "answer": "goods"}) for row in rows)
    (table := tmp_path / "t.jsonl").write_text("\n".join(lines))
    state = state_of("Sort it.", select_tasks(SelectionSettings(puzzles=table)), examples=examples)
    texts = [*(f'"{row}" is goods.' for row in rows[:2]), "A parcel that came torn is goods."]
    with_edits(state, *({"text": text} for text in texts))
    assert [len(rule.quotes) for rule in state.book.rules] == [1] * quoted + [0]


def test_a_job_shortens_a_prompt_and_says_what_that_cost(cli, server, tmp_path):
    kept = "<!-- keep -->\n\tNever  show an IBAN.\n<!-- /keep -->"
    (tmp_path / "prompt.md").write_text(f"Sort the ticket into one of our teams.\n{kept}\n")
    rows = [{"question": f"Ticket {n}", "answer": ("bug", "billing")[n % 2]} for n in range(10)]
    write_csv(tmp_path / "t.csv", rows)

    def script(request):
        if request.messages[0]["role"] != "system" or "our teams" not in request.text:
            return Say("Hello.")
        return Say(rows[int(re.search(r"Ticket (\d+)", request.text)[1])]["answer"])

    server.script = script
    models = {"model": "openai/agent", "api_base": server.url, "agent": "direct"}
    job = {
        "puzzles": "t.csv",
        "prompt": "prompt.md",
        "out": "out",
        "max_rollouts": 4,
        "test_runs": 1,
    }
    done = cli("optimize", **models, **job, max_prompt_chars=len(kept))

    assert done.code == 0, done.stderr
    assert (tmp_path / "out/best_prompt.md").read_text() == f"{kept}\n"
    for shown in (done.stdout, (tmp_path / "out/report.md").read_text()):
        said = " ".join(shown.replace("\\", "").split())
        assert "Removed your line: Sort the ticket into one of our teams." in said
        assert "Shortened from 89 to 50 characters" in said
        assert "changed the score by -100.0 points" in said
    systems = [
        r.messages[0]["content"] for r in server.requests if r.messages[0]["role"] == "system"
    ]
    assert systems
    assert all("Never  show" in text and "keep" not in text for text in systems)
    assert "teams.\n\tNever" in systems[0]


def test_a_job_that_an_earlier_release_began_keeps_its_spacing():
    typed = {"prompt": "One.\n\tTwo.\n\t\tThree."}
    stored = {"prompt": "One.\nTwo.\n        Three."}
    assert as_begun(typed, [{"prompts": stored}]) == stored
    assert (
        as_begun(typed, []) == as_begun(typed, [{"prompts": stored}, {"prompts": typed}]) == typed
    )
