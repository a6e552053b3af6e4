"""Order rows to revenue per day. README.md has the rules."""


def daily_totals(rows):
    totals = {}
    for row in rows:
        if row["status"] != "paid":
            continue
        day = row["placed_at"][:10]
        totals[day] = totals.get(day, 0) + int(float(row["amount"]) * 100)
    return totals
