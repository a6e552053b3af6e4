"""The cost of reading tasks follows the job, and the cost of grading has a bound."""

import os
import tracemalloc

import pytest

from puzzletune.answers.answer import AnswerCheck
from puzzletune.config.settings import load_settings
from puzzletune.core.records import Step
from puzzletune.errors import InputError
from puzzletune.tasks.listing import describe
from puzzletune.tasks.puzzle import assessment
from puzzletune.tasks.puzzle.meta import Meta
from puzzletune.tasks.puzzle.task import load_puzzle
from puzzletune.tasks.select import select_tasks


@pytest.fixture
def asset(puzzles):
    (puzzles / "p00/assets").mkdir()
    return puzzles / "p00/assets/a.png"


def test_selecting_reads_no_asset_and_using_one_keeps_none(puzzles, asset):
    asset.write_bytes(bytes(10 << 20))
    selection = load_settings(puzzles=puzzles).selection
    tracemalloc.start()
    try:
        puzzle = select_tasks(selection)[0]
        assert describe(puzzle)["needs_image"]
        assert "assets/a.png" in puzzle.files
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
        assert len(puzzle.files["assets/a.png"]) == 10 << 20
        assert tracemalloc.get_traced_memory()[0] < 5 << 20
    finally:
        tracemalloc.stop()


def test_an_asset_that_could_not_be_read_later_is_refused_at_once(puzzles, asset):
    asset.touch()
    os.truncate(asset, 21 << 20)
    with pytest.raises(InputError, match="over the limit of 20 MB"):
        load_puzzle(puzzles / "p00")
    asset.unlink()
    os.mkfifo(asset)
    with pytest.raises(InputError, match="regular file"):
        load_puzzle(puzzles / "p00")


def test_an_asset_that_changes_during_a_job_is_not_used(puzzles, asset):
    asset.write_text("old")
    puzzle = load_puzzle(puzzles / "p00")
    asset.write_text("newer")
    with pytest.raises(InputError, match="changed while the job ran"):
        dict(puzzle.files)


@pytest.mark.parametrize(
    ("names", "lines", "ending"), [(1000, 21, "And 980 more."), (100_001, 1, "Shorten it.")]
)
def test_many_wrong_names_get_a_short_message(puzzles, tmp_path, names, lines, ending):
    (tmp_path / "names").write_text("".join(f"q{number}\n" for number in range(names)))
    with pytest.raises(InputError) as error:
        select_tasks(load_settings(puzzles=puzzles, tasks_from=tmp_path / "names").selection)
    assert len(str(error.value).splitlines()) == lines
    assert str(error.value).endswith(ending)


@pytest.mark.parametrize("status", ["wrong", "ambiguous"])
def test_a_huge_submission_is_never_searched_whole(monkeypatch, status):
    lengths, appears = [], assessment.appears

    def measured(value, text):
        lengths.append(len(value) + len(text))
        return appears(value, text)

    monkeypatch.setattr(assessment, "appears", measured)
    huge, steps = "9" * 900_000, [Step(command="make-digits")]
    check = AnswerCheck(status, "", huge)
    result = assessment.assess(Meta(answer="123456"), "", check, huge, steps, "submitted")
    assert result.failure == {"wrong": "wrong", "ambiguous": "format"}[status]
    assert max(lengths) < 21_000
