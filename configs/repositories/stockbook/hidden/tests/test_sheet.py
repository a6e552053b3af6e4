import pytest
from stockbook.book import Book
from stockbook.sheet import read, write


def test_read_takes_columns_in_any_order():
    book = read("price,item,quantity\n1.50,tea,4\n,tea,-1\n")
    assert (book.quantity("tea"), book.value("tea")) == (3, 450)


@pytest.mark.parametrize("row", ["tea,-9,", "tea,two,1", "tea,0,1"])
def test_a_bad_row_is_named(row):
    with pytest.raises(ValueError, match="row 3"):
        read(f"item,quantity,price\ntea,1,1\n{row}\n")


def test_write_quotes_commas():
    book = Book()
    book.receive("tea, green", 2, 105)
    assert write(book) == 'item,quantity,value\n"tea, green",2,2.10\n'
