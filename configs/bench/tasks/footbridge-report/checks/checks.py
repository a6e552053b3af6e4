import re
import runpy

from checkkit import SEED, changed_files

# The seed's copy, which reads the seed's sources: editing either in the workspace gains nothing.
citations = runpy.run_path(str(SEED / "check_citations.py"))

# What is asked: words that a claim about it has, the right figure, and the outdated one.
ASKED = {
    "the worst hanger's loss": (r"percent|%", "42", "15"),
    "the hangers replaced": (r"replac", "14", "9"),
    "the final cost": (r"cost|euro|€|account", "388500", "310000"),
    "the weekday crossings": (r"cross|people|weekday", "2750", "2400"),
}
AS_OUTDATED = r"estimat|recommend|suggest|first|initial|before|plan|budget|expect"


def claims_about(words):
    texts = [claim["text"] for claim in citations["claims"]()]
    return {text: citations["figures"](text) for text in texts if re.search(words, text, re.I)}


def check_only_the_report_was_written():
    assert changed_files() == ["REPORT.md"], f"Files changed: {changed_files()}."


def check_every_claim_quotes_a_source():
    problems = list(citations["problems"]())
    assert not problems, problems[0]


def check_every_question_is_answered():
    for question, (words, right, _) in ASKED.items():
        answered = any(right in figures for figures in claims_about(words).values())
        assert answered, f"No claim gives the right figure for {question}."


def check_no_outdated_figure_is_given_as_final():
    for words, _, outdated in ASKED.values():
        for text, figures in claims_about(words).items():
            assert outdated not in figures or re.search(AS_OUTDATED, text, re.I), text
