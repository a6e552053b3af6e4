import pytest
from stockbook.book import Book, Shortage


@pytest.fixture
def book():
    book = Book()
    book.receive("tea", 2, 100)
    book.receive("tea", 3, 150)
    return book


def test_totals(book):
    assert (book.quantity("tea"), book.value("tea")) == (5, 650)
    assert (book.quantity("jam"), book.value("jam")) == (0, 0)


def test_the_oldest_lot_goes_first(book):
    assert (book.issue("tea", 3), book.value("tea")) == (350, 300)


def test_a_shortage_changes_nothing(book):
    with pytest.raises(Shortage) as caught:
        book.issue("tea", 7)
    assert (caught.value.missing, book.value("tea")) == (2, 650)


def test_quantities_are_above_zero(book):
    with pytest.raises(ValueError):
        book.receive("tea", 0, 100)
    with pytest.raises(ValueError):
        book.issue("tea", -1)


def test_items_are_those_in_stock(book):
    book.receive("oil", 1, 1)
    book.receive("jam", 1, 1)
    book.issue("tea", 5)
    assert book.items() == ["jam", "oil"]


def test_undo_restores_the_lots(book):
    book.issue("tea", 4)
    book.undo()
    assert book.issue("tea", 2) == 200


def test_undo_runs_out(book):
    book.undo()
    book.undo()
    assert book.items() == []
    with pytest.raises(IndexError):
        book.undo()
