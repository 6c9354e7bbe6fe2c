"""The guides and the other curl examples run as they stand against a real server."""

import csv
import sys
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.browser import chromium
from tests.support.manual import ROOT, blocks, commands_in, run_script, send_curl
from tests.support.processes import Up

GUIDES = ROOT / "docs/guides"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """`vicino demo` with keys, the address of a site whose pages may call it, and the secret for tokens."""
    pages = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("site"))
    with ThreadingHTTPServer(("127.0.0.1", 0), pages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site, secret = f"http://127.0.0.1:{server.server_port}", "s" * 32
        env = {"VICINO_WRITE_KEYS": "write", "VICINO_TOKEN_SECRETS": secret, "VICINO_CORS_ORIGINS": site}
        with Up(tmp_path_factory.mktemp("demo") / "home", command="demo", env=env) as up:
            up.http.headers["Authorization"] = "Bearer write"
            yield up, site, secret
        server.shutdown()


def follow(page, up, folder):
    """The answers of the guide's reads and the output of its commands, in order."""
    for command in commands_in(page):
        if command.startswith("curl"):
            if "accepted" not in (answer := send_curl(up.http, command)):
                yield answer
        elif not command.startswith("vicino up"):
            yield run_script(command, folder)


def ids(listed):
    return [entry["item_id"] for entry in listed["items"]]


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_shop(tmp_path):
    run_script(f"{sys.executable} {GUIDES / 'sample_shop.py'}", tmp_path)
    products = {row["sku"]: row for row in rows_of(tmp_path / "products.csv")}
    bought = {row["sku"] for row in rows_of(tmp_path / "orders.csv") if row["customer_id"] == "c-7"}
    with Up(tmp_path / "vicino-data", tmp_path / "orders.csv", "--items", tmp_path / "products.csv") as up:
        answers = list(follow(GUIDES / "shop.md", up, tmp_path))
    home, product, basket, category, again, offers, why, evaluation, guest, customer, *_ = answers

    shown = [sku for row in home["rows"] for sku in ids(row)]
    assert len(set(shown) - bought) == len(shown) > 25
    assert all("FR" in products[sku]["countries"] for sku in shown)
    assert all(max(Counter(products[sku]["brand"] for sku in ids(row)).values()) <= 3 for row in home["rows"])
    together, cheaper = map(ids, product["rows"])
    assert {products[sku]["category"] for sku in together + cheaper} == {"Coffee"}
    assert max(float(products[sku]["price"]) for sku in cheaper) < float(products["coffee-4"]["price"])
    assert [float(products[sku]["price"]) < 20 for sku in ids(basket)] == [True] * 3
    assert (basket["items"][0]["source"], ids(basket)[0][:3]) == ("basket", "tea")
    assert [products[sku]["category"] for sku in ids(category)] == ["Bags"] * 8
    assert len(bought.intersection(ids(again))) == 4
    placed = [(one["item_id"][-3:], one["rule"]) for one in offers["items"] if "rule" in one]
    assert placed == [("s-5", "pin"), ("-19", "promote"), ("-19", "promote")]
    assert (why["place"], why["rule"]) == (1, "pin")
    assert "placement offers changes NDCG by -" in evaluation
    assert {products[sku]["category"] for sku in ids(guest)} == {"Garden"}
    assert [event["item_id"] for event in customer["events"]] == ["garden-4", "garden-0"]

    mailing = rows_of(tmp_path / "mailing.csv")
    assert len(mailing) == 301 * 6
    assert all(
        (row["price"], row["url"]) == tuple(map(products[row["item_id"]].get, ("price", "url")))
        for row in mailing
    )
    drinkers = {
        row["customer_id"] for row in rows_of(tmp_path / "orders.csv") if row["sku"].startswith("coffee")
    }
    assert len(drinkers.intersection(row["user_id"] for row in rows_of(tmp_path / "audience.csv"))) == 50


def test_the_streaming_home_page(demo, tmp_path, monkeypatch):
    page, (up, site, secret) = GUIDES / "streaming.md", demo
    composed, named, children, why = follow(page, up, tmp_path)
    assert composed["rows"][1]["title"].startswith("Because you liked Star Wars")
    assert "1210" in ids(named["rows"][0]) + ids(named["rows"][1])
    assert {"260", "1196", "1"}.isdisjoint(film for row in named["rows"][:3] for film in ids(row))
    assert set(ids(named["rows"][3])) == {"1196", "1"}
    films = up.http.get(
        "/v1/items", params={"item_id": [film for row in children["rows"] for film in ids(row)]}
    )
    assert all("Children" in film["tags"] and film["item_id"] != "364" for film in films.json()["items"])
    assert why["reason"] == "blocked"

    monkeypatch.setenv("VICINO_TOKEN_SECRETS", secret)
    exec(blocks(page, "python")[0], signed := {})
    script = f"async ([vicino, token]) => {{ {blocks(page, 'js')[0]}; return rows; }}"
    with chromium() as browser:
        tab = browser.new_page()
        tab.goto(site)
        rows = tab.evaluate(script, [str(up.http.base_url), signed["token"]])
    assert rows[1]["title"] == composed["rows"][1]["title"]
    first = ids(rows[0])[0]
    up.http.post("/v1/events?wait=true", json={"user_id": "kim", "item_id": first, "type": "impression"})
    assert "times with no response" in up.http.get(f"/v1/why?item_id={first}&user_id=kim").json()["detail"]


@pytest.mark.parametrize(
    "name", ["README.md", *(f"docs/{one}.md" for one in ("tutorial", "http", "rules", "guests"))]
)
def test_the_curl_examples_work_against_the_demo(demo, name):
    commands = [command for command in commands_in(ROOT / name) if command.startswith("curl ")]
    assert commands
    for command in commands:
        answer = send_curl(demo[0].http, command)
        assert all(answer.get(name, True) for name in ("items", "events", "predictions", "rows", "users")), (
            command
        )
