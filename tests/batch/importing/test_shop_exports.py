"""Made-up files in the shapes that Shopify, WooCommerce and Google Merchant give."""

import io

import pandas as pd
import pytest

from vicino_core.errors import VicinoError

ORDERS = """\
Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Cancelled at,\
Receipt Number
#1001,kim@shop.example,paid,2023-06-01 08:00:00 -0400,1,Teapot,T-1,,
#1001,kim@shop.example,,2023-06-01 08:00:00 -0400,1,Apron - Green / L,,,
#1002,,paid,2023-06-02 08:00:00 -0400,2,Teapot,T-1,,
#1002,,,,1,Strainer,S-9,,
#1003,lee@shop.example,refunded,2023-06-03 08:00:00 -0400,1,Teapot,T-1,,
#1003,lee@shop.example,,2023-06-03 08:00:00 -0400,1,Strainer,S-9,,
#1004,lee@shop.example,paid,2023-06-04 08:00:00 -0400,1,Teapot,T-1,2023-06-05 08:00:00 -0400,
#1004,lee@shop.example,,2023-06-04 08:00:00 -0400,1,Strainer,S-9,,
"""
PRODUCTS = """\
Handle,Title,Tags,Published,Option1 Value,Option2 Value,Variant SKU,Variant Inventory Tracker,\
Variant Inventory Qty,Variant Inventory Policy,Variant Price,Image Src,Status
apron,Apron,"linen, kitchen",true,Red,S,A-1,shopify,4,deny,30.00,a.jpg,active
apron,,,,Red,L,A-2,shopify,0,deny,32.00,,
,,,,,,,,,,,,
apron,,,,Green,L,,shopify,0,continue,32.00,,
apron,,,,,,,,,,,b.jpg,
teapot,Teapot,,true,Default Title,,,,0,deny,12.50,,active
jug,Jug,,true,Blue,,J-1,,0,deny,9.00,,draft
jug,,,,White,,J-2,,0,deny,9.00,,
"""


@pytest.fixture(params=["file", "small blocks", "frame"])
def given_as(request):
    if request.param == "small blocks":
        request.getfixturevalue("small_blocks")
    return (lambda text: pd.read_csv(io.StringIO(text))) if request.param == "frame" else str


def test_shopify_orders(events, given_as):
    assert events(given_as(ORDERS), "user_id session_id item_id type timestamp") == [
        ("kim@shop.example", "#1001", "T-1", "purchase", "2023-06-01 12:00:00"),
        ("kim@shop.example", "#1001", "Apron - Green / L", "purchase", "2023-06-01 12:00:00"),
        (None, "#1002", "T-1", "purchase", "2023-06-02 12:00:00"),
        (None, "#1002", "S-9", "purchase", "2023-06-02 12:00:00"),
    ]


def test_shopify_products(catalogue, given_as):
    items = catalogue(given_as(PRODUCTS))
    assert {name: (item.title, item.available) for name, item in items.items()} == {
        "A-1": ("Apron", True),
        "A-2": ("Apron", False),
        "Apron - Green / L": ("Apron", True),
        "Teapot": ("Teapot", True),
        "J-1": ("Jug", False),
        "J-2": ("Jug", False),
    }
    assert items["A-2"].tags == ("linen", "kitchen")
    fields = items["A-2"].field_values()
    assert (fields["Handle"], fields["Variant Price"], fields["Image Src"]) == ("apron", 32, "a.jpg")


def test_the_summary_says_how_an_export_was_read(store):
    said = "\n".join(store(ORDERS, items=PRODUCTS).lines())
    for part in (
        "Shopify orders",
        "1 row: only a picture",
        "4 rows: cancelled",
        "'Variant Inventory Qty' and 'Status'",
    ):
        assert part in said


WOO = """\
ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Stock,Categories,Tags
11,simple,k-1,Old toaster,-1,visible,1,,Home > Kitchen,
12,simple,k-2,Bowl,1,visible,backorder,0,"Home > Kitchen, Gifts",
13,simple,,Plate,1,visible,0,,Home,
14,simple,k-4,Spare lid,1,hidden,1,,Home,
"""


def test_woocommerce_products(catalogue):
    items = catalogue(WOO)
    assert {name: item.available for name, item in items.items()} == {
        "k-1": False,
        "k-2": True,
        "13": False,
        "k-4": False,
    }
    assert items["k-2"].tags == ("Home", "Kitchen", "Gifts")
    assert set(catalogue(WOO, "user,item\na,11\n")) == {"11", "12", "13", "14"}


FEEDS = {
    "tsv": "id\ttitle\tavailability\tprice\tproduct_type\n"
    "m1\tStool\tout_of_stock\t45.00 GBP\tHome > Seats\n"
    "m2\tDesk\tin stock\t1,250.50 GBP\tHome > Tables, large\n",
    "rss": '<?xml version="1.0"?><rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>'
    "<item><g:id>m1</g:id><title>Stool</title><g:availability>out of stock</g:availability>"
    "<g:price>45.00 GBP</g:price><g:product_type>Home &gt; Seats</g:product_type></item>\n"
    "<item><g:id>m2</g:id><title><![CDATA[Desk]]></title><g:availability>preorder</g:availability>"
    "<g:shipping><g:price>5 GBP</g:price></g:shipping><g:price>1250.50 GBP</g:price>"
    "<g:product_type>Home &gt; Tables, large</g:product_type></item></channel></rss>",
}
FEEDS["atom"] = FEEDS["rss"].replace("item>", "entry>").replace("<channel>", "").replace("</channel>", "")


@pytest.mark.parametrize("form", FEEDS)
def test_merchant_feeds(catalogue, form):
    items = catalogue(FEEDS[form])
    assert [(name, *item[:3], item.field_values()["price"]) for name, item in items.items()] == [
        ("m1", "Stool", ("Home", "Seats"), False, 45),
        ("m2", "Desk", ("Home", "Tables, large"), True, 1250.5),
    ]
    assert items["m1"].field_values()["currency"] == "GBP"


@pytest.mark.parametrize(
    ("text", "cause"),
    [(FEEDS["rss"][:-30], "not well-formed XML"), ("<!DOCTYPE html>\n<html><body>Log in", "a web page")],
)
def test_a_broken_feed_is_refused(catalogue, text, cause):
    with pytest.raises(VicinoError, match=cause):
        catalogue(text)


@pytest.mark.parametrize(
    ("cell", "price"),
    [
        ("$1,299", 1299),
        ("1.299,50 €", 1299.5),
        ("EUR 7,5", 7.5),
        ("1 200 kr", 1200),
        ("1.299 EUR",) * 2,
        ("Ask us",) * 2,
    ],
)
def test_prices_become_numbers(catalogue, cell, price):
    assert catalogue(f'id,sale_price\na,"{cell}"\nb,free\n')["a"].field_values()["sale_price"] == price


@pytest.mark.parametrize(
    ("name", "shown", "hidden"),
    [
        ("stock", "3", "0"),
        ("inventory_quantity", "3.0", "-2"),
        ("stock_status", "onbackorder", "outofstock"),
        ("is_active", "TRUE", "FALSE"),
        ("Published", "1e0", "(1)"),
        ("state", "live", "draft"),
        ("units_left", "2", "0"),
        ("discontinued", "0", "1"),
        ("deleted_at", "", "2022-01-01"),
        ("status", "Normal", "Archived"),
        ("Lager", "https://schema.org/InStock", "Sold out"),
    ],
)
def test_any_column_that_speaks_of_stock_counts(catalogue, name, shown, hidden):
    text = f"id,title,{name}\na,A,{shown}\nb,B,{hidden}\n"
    assert [item.available for item in catalogue(text).values()] == [True, False]
    assert all(item.available for item in catalogue(text, items_available_column="none").values())


def test_columns_that_only_sound_like_stock(catalogue):
    items = catalogue("id,title,status,published,quantity\na,A,Released,1999,500 ml\nb,B,Rumored,0,0 g\n")
    assert all(item.available for item in items.values())
    with pytest.raises(VicinoError, match="--items-available-column 'status'"):
        catalogue("id,title,status\na,A,1\nb,B,0\n")


def test_a_variant_that_was_sorted_away_from_its_product_is_refused(catalogue):
    with pytest.raises(VicinoError, match="line 10: has no Title, and the row above has another Handle"):
        catalogue(PRODUCTS + "apron,,,,Blue,S,A-9,,,,,,\n")
