"""A column that would change the meaning is used, or named. It is never dropped in silence."""

import random
import shlex

import pytest

from vicino_batch.importing import ImportOptions, read_tables
from vicino_core.errors import VicinoError
from vicino_core.settings import Settings


@pytest.mark.parametrize("name", ["household_id", "HH_KEY", "Subscriber No", "customer_unique_id"])
def test_other_names_of_users(events, name):
    text = f"{name},basket_id,product_id,quantity\nh7,b1,rice,1\nh7,b2,salt,2\nh8,b3,rice,1\n"
    assert events(text, "user_id session_id") == [("h7", "b1"), ("h7", "b2"), ("h8", "b3")]


def test_addresses_are_users_under_any_name(events):
    assert events("Käufer,sku\na@b.example,x\nc@d.example,y\n", "user_id") == ["a@b.example", "c@d.example"]


def test_an_id_that_lasts_through_each_order_may_be_the_user(events, refusal):
    text = "kunden_nr,order_id,sku,store_id\n7,o1,x,1\n7,o1,y,1\n8,o2,x,2\n7,o3,y,1\n"
    assert "'kunden_nr' may hold user ids. Say so with --user-column 'kunden_nr'" in refusal(text)
    assert events(text, "user_id", user_column="kunden_nr") == ["7", "7", "8", "7"]
    assert events(text, "user_id", user_column="none") == [None] * 4
    assert events(text.replace("kunden_nr", "seller_id"), "user_id") == [None] * 4


@pytest.mark.parametrize("name", ["FeedbackType", "verb"])
def test_types_are_found_by_name_or_by_value(events, name):
    rows = [{name: kind, "UserId": "ann", "ItemId": kind, "Comment": ""} for kind in ("like", "dislike")]
    assert events(rows, "type") == ["like", "dislike"]


def test_other_words_for_the_types(store, events):
    text = "timestamp,visitorid,event,itemid,transactionid\n"
    text += "1600000000000,1,view,4,\n1600000001000,1,addtocart,4,\n1600000002000,1,transaction,4,12\n"
    assert events(text, "type") == ["view", "cart", "purchase"]
    assert "Types were read as: addtocart = cart, transaction = purchase." in store(text).notes
    assert events(text, "type", weights={"addtocart": 0.5})[1] == "addtocart"


def test_unknown_types_are_listed_together_with_a_flag_that_works(events, refusal, small_blocks):
    text = "user,item,event\n" + "a,x,share\n" * 100 + "a,x,view\na,y,Add review\n"
    message = refusal(text)
    assert "share (100 rows), add review (1 row)" in message
    [weights] = shlex.split(message.partition("--weights ")[2].partition(". If")[0])
    assert set(events(text, "type", weights=weights)) == {"share", "view", "add review"}


@pytest.mark.parametrize(
    ("name", "yes", "no", "types"),
    [
        ("label:float", "1", "0", ["view", "impression"]),
        ("label", "1.0", "-1.0", ["view", "dislike"]),
        ("is_click", "1", "0", ["click", "impression"]),
        ("voted_up", "True", "False", ["like", "dislike"]),
        ("Purchased", "yes", "no", ["purchase", "impression"]),
    ],
)
def test_a_false_label_is_never_positive(events, name, yes, no, types):
    assert events(f"user_id\titem_id\t{name}\tdevice\na\tx\t{yes}\tweb\na\ty\t{no}\tapp\n", "type") == types


def test_a_record_label_is_no_label(events):
    assert events("user,track,label\na,x,Blue Note\na,y,ECM\n", "type") == ["view", "view"]


@pytest.mark.parametrize("name", ["weight", "count", "num_views", "playtime_forever"])
def test_counts_give_strengths(events, name):
    many, one = events(f"userID\tartistID\t{name}\n1\t7\t250\n1\t8\t1\n", "strength")
    assert many > 2 * one > 0


def test_the_weight_of_goods_is_no_count(events):
    assert events("order_id,sku,weight\n1,x,250\n1,y,3\n", "strength") == [None, None]


@pytest.mark.parametrize(
    ("cells", "advice"),
    [
        ("4 2", "--rating-column"),
        ("900 15", "--count-column"),
        ("0 1", "--label-column"),
        ("true false", "--label-column"),
    ],
)
def test_an_unknown_amount_is_named_among_other_columns(events, refusal, cells, advice):
    text = "user,item,wert,comment,year\na,x,{},hello,2001\na,y,{},,2002\n".format(*cells.split())
    assert f"Say so with {advice} 'wert', or give --rating-column none" in refusal(text)
    assert events(text, "type", rating_column="none") == ["view", "view"]


def test_a_number_that_follows_the_item_is_no_amount(events):
    rows = "".join(f"u{user},i{item},{item + 2}\n" for user in range(9) for item in range(4))
    assert set(events("user,item,runtime\n" + rows, "type")) == {"view"}


def test_times_are_found_by_their_values(events, refusal):
    text = "user,item,Zeitpunkt,birth_date\na,x,2021-03-04,1980-01-01\n"
    assert events(text, "timestamp") == ["2021-03-04 00:00:00"]
    assert "--timestamp-column" in refusal(text.replace("birth_date", "Ende"))
    assert "'wann' may hold times" in refusal("user,item,wann\na,x,1600000000\n")


def test_the_value_of_an_event_is_a_rating_only_where_its_type_says_so(events):
    text = "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE\n"
    text += "a,x,1600000000,RATING,9\nb,x,1600000001,purchase,59.9\nb,y,1600000002,RATING,2\n"
    assert events(text, "type rating") == [("rating", 9), ("purchase", None), ("rating", 2)]


@pytest.mark.parametrize(
    ("name", "fine", "ended"),
    [
        ("status", "completed", "wc-cancelled"),
        ("Zustand", "paid", "Refunded"),
        ("cancelled_at", "", "2021-01-01 10:00"),
        ("cancelled_at", "0000-00-00 00:00:00", "2021-01-01 10:00"),
        ("is_canceled", "0", "1"),
    ],
)
def test_a_cancelled_order_is_no_purchase(store, name, fine, ended):
    summary = store(f"user,order_id,sku,{name}\na,1,x,{fine}\na,2,y,{ended}\n")
    assert (summary.events, summary.skipped) == (1, {"cancelled or refunded": 1})


def test_an_empty_column_never_wins_by_its_name(events, catalogue):
    text = "user_id,email,item_id,sku,timestamp,Datum,receipt_no\n,a@b.example,,x,,2020-05-06,\n"
    assert events(text, "user_id item_id timestamp") == [("a@b.example", "x", "2020-05-06 00:00:00")]
    assert catalogue("id,title,name,tags,categories\n1,,Pan,,Kitchen\n")["1"][:2] == ("Pan", ("Kitchen",))


def test_a_column_that_is_filled_late_is_not_empty(events, small_blocks):
    text = "user_id,email,session_id,item\n" + ",a@b.example,s,x\n" * 100 + "u,a@b.example,s,x\n"
    assert events(text, "user_id")[-2:] == [None, "u"]


def test_an_item_called_null_names_the_way_on(events, refusal):
    assert "--exact-ids" in refusal("user,item\na,null\n")
    assert events("user,item\na,null\n", "item_id", exact_ids=True) == ["null"]


@pytest.mark.parametrize("offset", range(-2, 2))
def test_an_accent_at_the_edge_of_a_block(events, offset):
    head = "user,item\n" + "a,b\n" * 16_370
    text = head + "a," + "x" * (2**16 + offset - len(head) - 2) + "élan\n" + "a,b\n" * 20_000
    assert events(text, "item_id")[16_370].endswith("xélan")


@pytest.mark.parametrize("seed", range(20))
def test_a_renamed_column_gives_the_same_events_or_is_named(seed):
    draw = random.Random(seed)
    orders = [(f"c{draw.randrange(30)}", f"o{order}") for order in range(80)]
    rows = [
        {
            "user_id": user,
            "session_id": order,
            "item_id": f"i{draw.randrange(40)}",
            "timestamp": f"2022-0{draw.randint(1, 9)}-1{draw.randrange(10)} 10:00:00",
            **({"rating": draw.randint(1, 5)} if seed % 2 else {"type": draw.choice(["view", "purchase"])}),
        }
        for user, order in orders
        for _ in range(draw.randint(1, 3))
    ]

    def read(some):
        return read_tables(some, None, ImportOptions(), Settings())[0].drop_columns("arrival").to_pylist()

    name = draw.choice([name for name in rows[0] if name not in ("session_id", "item_id")])
    try:
        outcome = read(
            [{"xyzzy" if key == name else key: value for key, value in row.items()} for row in rows]
        )
    except VicinoError as error:
        outcome = str(error)
    assert outcome == read(rows) or f"--{name.removesuffix('_id')}-column 'xyzzy'" in outcome


def test_a_stray_word_does_not_hide_a_column(refusal):
    assert "line 3: weight: '#REF!' is not a count" in refusal("user,item,weight\na,x,30\na,y,#REF!\na,z,2\n")


def test_types_in_a_file_without_a_header(events):
    assert events("1,7,pv,1511544070\n1,8,buy,1511561733\n", "type") == ["view", "purchase"]


def test_a_type_that_undoes_something_is_offered_no_weight(refusal):
    assert "--weights remove_from_cart=0. If" in refusal("user,item,event\na,x,remove_from_cart\n")


@pytest.mark.parametrize(
    ("name", "cells"), [("shopper_ref", "A7 A7 B2 C1"), ("family", "Kim Kim Lee Kim"), ("card", "7 7 2 7")]
)
def test_what_may_be_a_user_under_any_name(refusal, name, cells):
    text = f"{name},basket_id,sku\n" + "{},1,x\n{},1,y\n{},2,x\n{},3,y\n".format(*cells.split())
    assert f"--user-column {name!r}" in refusal(text)


def test_words_that_show_a_column_of_types(events, refusal):
    assert events("user,item,mood\na,x,positive\na,y,negative\n", "type") == ["like", "dislike"]
    assert "--weights wishlist=0.3,return=0" in refusal("user,item,kind\na,x,wishlist\na,y,return\n")


def test_an_impression_that_was_clicked_is_a_click(events):
    text = "user,item,event,clicked\na,x,impression,1\na,y,impression,0\na,z,purchase,\n"
    assert events(text, "type") == ["click", "impression", "purchase"]


def test_a_date_in_three_columns(events):
    assert events("user,item,year,month,day\na,x,2020,3,4\na,y,2021,May,6\n", "timestamp") == [
        "2020-03-04 00:00:00",
        "2021-05-06 00:00:00",
    ]


def test_a_cancellation_after_the_sample(store, small_blocks):
    assert store("user,order_id,sku,state\n" + "a,1,x,paid\n" * 99 + "a,2,y,cancelled\n").events == 99


def test_a_returned_book_was_still_read(store):
    assert store("user,book,status,returned_at\na,x,returned,2020-01-01\na,y,cancelled,\n").events == 1


def test_words_like_types_change_neither_ratings_nor_order_lines(events):
    assert events("user,item,rating,mood\na,x,5,positive\n", "type") == ["rating"]
    assert events("user,item,qty,came_from\na,x,1,cart\n", "type") == ["purchase"]
