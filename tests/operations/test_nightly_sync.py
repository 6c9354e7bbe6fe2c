"""A shop whose truth is in PostgreSQL."""

import pytest

from tests.support import data
from tests.support.processes import Up, eventually, run
from tests.support.tiers import events_of, item_ids, running_api, running_worker
from vicino.supervisor import jobs
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.models.versions import Versions
from vicino_core.settings import load_settings
from vicino_ops.health import check_health

SOURCES = """
[[sources]]
name = "shop"
url = "${SHOP_DATABASE}"
query = "select * from order_lines order by created_at, order_id, sku"
items_query = "select * from shop_products order by sku"
"""
NIGHTS = [
    "",
    "delete from shop_products where sku in ('horror-0', 'comedy-5')",
    "update shop_products set price = price + 30 where sku like 'horror-%'",
    "update order_lines set status = 'cancelled' where sku = 'rare'",
    "create table kept as table shop_products; delete from shop_products where sku not like 'horror-1%'",
    "truncate shop_products; insert into shop_products table kept; drop table kept",
    "update shop_products set stock = 0 where sku = 'western-1';"
    "delete from order_lines where customer_id = 'c9'",
]
BROKEN_NIGHT, WEEK = 4, 7 * 86_400


def insert(table, rows):
    return f"insert into {table} values {', '.join(map(repr, rows))};"


@pytest.fixture
def shop(postgres, monkeypatch):
    """The shop's products, and a function that adds one week's orders."""
    bought = data.purchases(users=60, weeks=len(NIGHTS) + 3)
    names = sorted({row["item_id"] for row in bought} | {"rare"})
    postgres.run(
        "create table shop_products (sku text, name text, category text, price numeric(8,2), stock int);"
        "create table order_lines (customer_id text, order_id text, sku text, created_at int, status text);"
        + insert(
            "shop_products", [(n, n.title(), n.split("-")[0], 5.5 + i % 40, 9) for i, n in enumerate(names)]
        )
        + insert("order_lines", [("c0", "special", "rare", data.START, "paid")])
    )
    monkeypatch.setenv("SHOP_DATABASE", postgres.url)

    def add_orders(weeks):
        rows = [
            (row["user_id"], f"{row['user_id']}/{row['timestamp']}", row["item_id"], row["timestamp"], "paid")
            for row in bought
            if (row["timestamp"] - data.START) // WEEK in weeks
        ]
        postgres.run(insert("order_lines", rows))

    yield add_orders
    postgres.run("drop table shop_products, order_lines")


def configured(path, settings, prefix):
    home = Home.create(path)
    (home.path / "vicino.toml").write_text(
        f'redis_url = "{settings.redis_url}"\nredis_prefix = "{settings.redis_prefix}{prefix}"\n'
        # The gate compares with the night before, which a fresh home has not had.
        f"gate_tolerance = 1\n{SOURCES}"
    )
    return home, load_settings(home.path)


def lists_of(http, home):
    eventually(lambda: http.get("/readyz").json().get("model") == Versions(home).live().version)
    requests = [("recommendations", {"user_id": f"c{user}", "exclude_seen": user % 2}) for user in range(12)]
    requests += [("recommendations", {"user_id": "c0", "where": "price < 40"}), ("popular", {"n": 100})]
    requests += [("similar-items", {"item_id": f"{genre}-2"}) for genre in data.GENRES]
    return [item_ids(http.get(f"/v1/{route}", params=fields)) for route, fields in requests]


def test_a_week_of_syncs_ends_with_the_lists_of_a_fresh_import(tmp_path, settings, postgres, shop):
    home, own = configured(tmp_path / "synced", settings, "a")
    shop(range(3))
    jobs.build(home, own)
    with running_worker(home, own), running_api(home, own) as http:
        assert "rare" in events_of(http, "c0")
        for night, change in enumerate(NIGHTS):
            shop([3 + night])
            postgres.run(change)
            before = Log(home).import_ids()
            jobs.build(home, own)
            refusals = [problem for problem in check_health(home, own).problems if "has shrunk" in problem]
            assert (bool(refusals), Log(home).import_ids() == before) == (night == BROKEN_NIGHT,) * 2
        eventually(lambda: check_health(home, own).profiles_complete)
        assert "rare" not in events_of(http, "c0")
        assert not events_of(http, "c9")
        synced = lists_of(http, home)

    fresh, own = configured(tmp_path / "fresh", settings, "b")
    jobs.build(fresh, own)
    with running_worker(fresh, own), running_api(fresh, own) as http:
        assert synced == lists_of(http, fresh)
    assert all(synced)
    assert {"horror-0", "comedy-5", "western-1"}.isdisjoint(name for names in synced for name in names)
    assert sum(found.events for found in Log(home).imports()) < 1.05 * Log(fresh).imports()[0].events


def test_up_and_the_command_sync_the_sources_of_the_settings(tmp_path):
    home = Home.create(tmp_path / "home")
    data.write_csv(home.path / "ratings.csv", rows := data.ratings())
    (home.path / "vicino.toml").write_text(
        'method = "item_knn"\n[[sources]]\nname = "site"\nevents = "ratings.csv"'
    )
    with Up(home.path) as up:
        assert "The source site: 1,440 events added." in up.output
        assert run("sync", "--home", home.path).stdout == "The source site: no change.\n"
        data.write_csv(home.path / "ratings.csv", rows[12:600])
        assert "--allow-shrink" in run("sync", "--home", home.path, check=False).stdout
        assert "source site was refused" in run("status", "--home", home.path, check=False).stdout
        assert "852 events removed" in run("sync", "site", "--allow-shrink", "--home", home.path).stdout
        eventually(lambda: not events_of(up.http, "u0"))
        assert events_of(up.http, "u1")
