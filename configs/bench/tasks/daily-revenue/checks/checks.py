import random
from datetime import datetime, timedelta, timezone

from checkkit import call, changed_files

STATUSES = {"paid": 1, " PAID ": 1, "refunded": -1, "Refunded": -1, "cancelled": 0, "unpaid": 0}


def export(seed, *, repeats):
    """Rows written from known cents and UTC times, so the totals need no second transform."""
    rng = random.Random(seed)
    rows, last = [], {}
    for number in range(80):
        order = f"B{rng.randrange(30) if repeats else number}"
        moment = datetime.fromisoformat("2024-02-25T00:00:00+00:00")
        moment += timedelta(minutes=rng.randrange(9 * 24 * 60))
        zone = timezone(timedelta(minutes=rng.choice([-480, -300, 0, 60, 330, 780])))
        cents, status = rng.randrange(1, 10 ** rng.randint(3, 9)), rng.choice(list(STATUSES))
        rows.append(
            {
                "order_id": order,
                "placed_at": moment.astimezone(zone).isoformat(),
                "status": status,
                "amount": f"{cents // 100:,}.{cents % 100:02}",
            }
        )
        last[order] = moment.date().isoformat(), STATUSES[status] * cents
    totals = {}
    for day, cents in last.values():
        if cents:
            totals[day] = totals.get(day, 0) + cents
    return rows, totals


def compare(cases):
    results = call("transform", "daily_totals", [[rows] for rows, _ in cases])
    for (_, totals), result in zip(cases, results, strict=True):
        assert result == totals, f"Expected {totals!s:.120}, and got {result!s:.120}."


def check_only_the_transform_changed():
    assert changed_files() == ["transform.py"], f"Files changed: {changed_files()}."


def check_statuses_amounts_and_days():
    compare([export(seed, repeats=False) for seed in range(5)])


def check_only_the_last_row_of_an_order_counts():
    compare([export(seed, repeats=True) for seed in range(5)])


def check_no_rows_and_a_day_that_cancels_out():
    row = {"placed_at": "2024-01-05T12:00:00+00:00", "amount": "4.35"}
    rows = [{**row, "order_id": status, "status": status} for status in ("paid", "refunded")]
    compare([([], {}), (rows, {"2024-01-05": 0})])
