import pytest

from vicino_core.errors import VicinoError


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("book_id,user_id,rating\nb,u,4\n", ("u", "b", 4)),
        ("userId,movieId\n1,2\n", ("1", "2", None)),
        ("CustomerID,StockCode,InvoiceDate\n1,A,2020-01-01\n", ("1", "A", None)),
        ("reviewerID,asin,overall\nA1,B2,5.0\n", ("A1", "B2", 5)),
        ("RATING, Item ID ,USER-ID\n3,i,u\n", ("u", "i", 3)),
        ('"User-ID";"ISBN";"Book-Rating"\n"1";"012345678X";"7"\n', ("1", "012345678X", 7)),
        ("user_id:token\titem_id:token\trating:float\n1\t2\t3\n", ("1", "2", 3)),
        (",user,movie,stars\n0,ada,Up,5\n", ("ada", "Up", 5)),
        ("user_id,user_name,item_id,avg_rating,rating\n1,Ada,2,3.3,4\n", ("1", "2", 4)),
    ],
)
def test_columns_are_found_by_their_usual_names(events, content, expected):
    assert events(content) == [expected]


@pytest.mark.parametrize(
    ("content", "advice", "flags", "expected"),
    [
        (
            "user_id,customer_id,item_id\n1,2,3\n",
            "--user-column",
            {"user_column": "Customer ID"},
            ("2", "3", None),
        ),
        ("user_id,product_id,sku\n1,2,3\n", "--item-column", {"item_column": 3}, ("1", "3", None)),
        ("who,what\n1,2\n", "--user-column", {"user_column": "who", "item_column": "what"}, ("1", "2", None)),
        ("ada,book\n", "--no-header", {"no_header": True}, ("ada", "book", None)),
        (
            "user,item,voto\n1,2,3\n1,3,5\n",
            "--rating-column 'voto'",
            {"rating_column": "voto"},
            ("1", "2", 3),
        ),
        (
            "user,item,voto\n1,2,3\n1,3,5\n",
            "--rating-column none",
            {"rating_column": "none"},
            ("1", "2", None),
        ),
        ("1,2,3,4\n", "--rating-column", {"rating_column": 4}, ("1", "2", 4)),
        ("1,2,5000\n", "--rating-column", {"rating_column": "none"}, ("1", "2", None)),
        ("900,A1,6\nC901,A1,-1\n", "--quantity-column 3", {"quantity_column": 3}, ("900", "A1", None)),
        ("2020-01-01,1,2\n", "--user-column", {"timestamp_column": 1}, ("1", "2", None)),
    ],
)
def test_a_doubtful_mapping_is_refused_with_the_flag_that_settles_it(
    events, refusal, content, advice, flags, expected
):
    assert advice in refusal(content)
    assert events(content, **flags)[0] == expected


def test_a_flag_must_name_one_free_column(refusal):
    assert "no column 'buyer' for --user-column. Its columns are: user, item" in refusal(
        "user,item\n1,2\n", user_column="buyer"
    )
    assert "another role" in refusal("a,b\n1,2\n", user_column="a", item_column="a")
    assert "could be names or data" in refusal("ada,pen\nbob,cup\n", user_column=1, item_column=2)


@pytest.mark.parametrize("separator", ["::", "\t", ",", " ", ";"])
def test_without_a_header_the_order_is_user_item_rating_time(events, separator):
    rows = events(separator.join(["1", "0012345", "0", "1365000000"]), "user_id item_id rating timestamp")
    assert rows == [("1", "0012345", 0, "2013-04-03 14:40:00")]


def test_a_third_column_of_times_is_not_a_rating(events):
    assert events("1,2,1365000000\n", "rating timestamp") == [(None, "2013-04-03 14:40:00")]


@pytest.mark.parametrize("ids", ["A2IC3NZN488KWK,B000123456", "B000123456,A2IC3NZN488KWK"])
def test_amazon_ratings_come_with_the_user_first_or_second(events, ids):
    assert events(f"{ids},5.0,1365000000\n") == [("A2IC3NZN488KWK", "B000123456", 5)]


def test_the_catalogues_id_is_the_column_that_matches_the_events(store, catalogue):
    ratings = "book_id,user_id,rating\n1,u,5\n2,u,4\n3,u,4\n9,u,1\n"
    books = "id,book_id,title\n1,2767052,Dune\n2,3,Emma\n3,41865,Ulysses\n"
    assert catalogue(books, ratings)["3"].title == "Ulysses"
    store(ratings)
    summary = store(items=books)
    assert summary.readings[0].mapping()["id"] == "id"
    assert "Coverage   75% of the items with events are in the catalogue" in summary.lines()


def test_two_id_columns_and_no_events_to_tell_by(catalogue):
    with pytest.raises(VicinoError, match="--items-id-column"):
        catalogue("id,book_id,title\n1,2,Dune\n")
    assert list(catalogue("id,book_id,title\n1,2,Dune\n", items_id_column="book_id")) == ["2"]


def test_a_date_that_is_not_the_events_is_left_unused(events):
    assert events("user,item,release_date\n1,2,1999-01-01\n", "timestamp") == [None]
