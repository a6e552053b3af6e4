"""Runs the transform on the sample export, and compares the result with the books."""

import csv
import json
import sys
from pathlib import Path

from transform import daily_totals

with open("data/orders.csv", newline="") as export:
    totals = daily_totals(list(csv.DictReader(export)))
books = json.loads(Path("data/books.json").read_text())
sys.exit(0 if totals == books else f"The transform gives {totals}, and the books say {books}.")
