import csv
import io

from .book import Book, Shortage
from .money import show, to_cents


def read(text):
    book = Book()
    for number, row in enumerate(csv.DictReader(io.StringIO(text), restval=""), 2):
        try:
            quantity = int(row["quantity"])
            if quantity < 0:
                book.issue(row["item"], -quantity)
            else:
                book.receive(row["item"], quantity, to_cents(row["price"]))
        except (KeyError, ValueError, Shortage) as error:
            raise ValueError(f"row {number}: {error}") from error
    return book


def write(book):
    text = io.StringIO()
    rows = [(item, book.quantity(item), show(book.value(item))) for item in book.items()]
    csv.writer(text, lineterminator="\n").writerows([("item", "quantity", "value"), *rows])
    return text.getvalue()
