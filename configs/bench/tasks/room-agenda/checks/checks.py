import random
from itertools import groupby

from checkkit import call, changed_files


def days():
    """Bookings on a grid of quarter hours, so that many touch, overlap or hold each other."""
    rng = random.Random(8)
    for _ in range(200):
        starts = [rng.randrange(24, 76) for _ in range(rng.randrange(7))]
        yield [[15 * start, 15 * (start + rng.randrange(1, 16))] for start in starts]


def runs_of(minutes):
    groups = groupby(enumerate(sorted(minutes)), lambda pair: pair[1] - pair[0])
    runs = [[minute for _, minute in group] for _, group in groups]
    return [[run[0], run[-1] + 1] for run in runs]


def booked(day):
    return {minute for start, end in day for minute in range(start, end)}


def written(spans):
    return ["-".join(f"{time // 60:02}:{time % 60:02}" for time in span) for span in spans]


def check_only_the_faulty_file_changed():
    assert changed_files() == ["rooms/spans.py"], f"Files changed: {changed_files()}."


def check_merge():
    results = call("rooms.spans", "merge", [[day] for day in days()])
    for day, merged in zip(days(), results, strict=True):
        assert merged == runs_of(booked(day)), f"merge({day}) gave {merged}."


def check_free_slots():
    results = call("rooms.agenda", "free_slots", [[written(day)] for day in days()])
    for day, slots in zip(days(), results, strict=True):
        free = runs_of(set(range(8 * 60, 18 * 60)) - booked(day))
        assert slots == written(free), f"free_slots({written(day)}) gave {slots}."
