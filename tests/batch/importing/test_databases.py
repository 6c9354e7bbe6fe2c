import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest

from tests.support.databases import PASSWORD, running_mysql
from tests.support.processes import free_port, run
from vicino_batch.importing import ImportOptions, import_files, read_tables
from vicino_batch.user_files.urls import Url
from vicino_core.catalogue.items import Catalogue
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.settings import Settings

TABLES = [
    "create table reviews (user_id decimal(18,4), sku char(8), stars decimal(2,1), created_at timestamp);",
    "insert into reviews values (7,'A-1',4.5,'2021-02-03 04:05:06'), (8,'B-2',2,'2021-02-04 00:00:00');",
    "create table products (sku varchar(8), name text, price decimal(8,2), in_stock boolean);",
    "insert into products values ('A-1', 'Crème', 19.90, true), ('B-2', 'Soap', 5, false);",
]
QUERIES = {"query": "select * from reviews;", "items_query": "select * from products -- all"}


def read(source, items=None, **options):
    events, changes = read_tables(source, items, ImportOptions(**options), Settings())
    return events.to_pylist(), Catalogue(changes).items


def make_sqlite(path, statements):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("\n".join(statements))
    return path


@pytest.fixture(scope="module", params=["postgresql", "mysql", "sqlite"])
def url(request, tmp_path_factory):
    if request.param == "mysql":
        with running_mysql(TABLES) as address:
            yield address
    elif request.param == "sqlite":
        yield f"sqlite:///{make_sqlite(tmp_path_factory.mktemp('shop') / 'shop.db', TABLES)}"
    else:
        postgres = request.getfixturevalue("postgres")
        postgres.run("\n".join(TABLES))
        yield postgres.url
        postgres.run("drop table reviews, products")


def test_events_and_items_come_from_queries(url):
    events, items = read(url, **QUERIES)
    assert [(e["user_id"], e["item_id"], e["rating"], f"{e['timestamp']:%F %T}") for e in events] == [
        ("7", "A-1", 4.5, "2021-02-03 04:05:06"),
        ("8", "B-2", 2, "2021-02-04 00:00:00"),
    ]
    assert [(item.title, item.available, item.field_values()) for item in items.values()] == [
        ("Crème", True, {"price": 19.9}),
        ("Soap", False, {"price": 5}),
    ]


def test_a_query_that_is_run_again_stores_nothing_twice(url, home):
    for _ in range(2):
        import_files(home, [url], None, ImportOptions(**QUERIES), Settings())
    assert [(found.events, found.items) for found in Log(home).imports()] == [(2, 2)]


def test_a_faulty_query_is_named_and_none_writes(url):
    with pytest.raises(VicinoError, match=r"cannot be read.*nope"):
        read(url, query="select nope from reviews")
    with pytest.raises(VicinoError, match="Found no events"):
        read(url, query="select * from reviews where 1 = 0")
    with pytest.raises(VicinoError):
        read(url, query="delete from reviews returning *")
    assert len(read(url, **QUERIES)[0]) == 2


def test_a_failure_after_many_rows_stores_nothing(postgres, home):
    query = "select n % 9 user_id, 1 / (n - 2000000) item_id from generate_series(1, 2000000) n"
    with pytest.raises(VicinoError, match="division by zero"):
        import_files(home, [postgres.url], None, ImportOptions(query=query), Settings())
    assert not any(Log(home).imports_folder.iterdir())


def test_the_types_of_postgresql(postgres):
    name = "5bd3c1de-0000-4000-8000-00000000000a"
    events, items = read(
        postgres.url.replace("postgresql", "postgresql+psycopg"),
        query=f"select '{name}'::uuid user_id, 12345678901234567890123::numeric item_id, date '2020-01-02'",
        items_query="select 1 id, array['a', 'b'] tags, '{\"size\": 3}'::jsonb fields, 2.5::money price, "
        "'127.0.0.1'::inet origin",
    )
    assert (events[0]["user_id"], events[0]["item_id"]) == (name, "12345678901234567890123")
    assert (items["1"].tags, items["1"].field_values()) == (("a", "b"), {"size": 3, "price": 2.5})


def test_no_password_is_shown_or_stored(postgres, home):
    good = "--query", "select 1 user_id, 2 item_id"
    pasted = postgres.url.replace(quote(PASSWORD, safe=""), PASSWORD)
    as_parameter = f"postgresql://shop@127.0.0.1:{postgres.port}/postgres?password={quote(PASSWORD, safe='')}"
    attempts = [
        (0, pasted, *good, "--replace", "--json"),
        (0, as_parameter, *good),
        (1, postgres.url.replace(str(postgres.port), str(free_port())), *good, "--replace"),
        (1, postgres.url.replace("postgresql", "oracle"), *good),
        (1, "host=127.0.0.1 password=s3cret", *good),
    ]
    for status, *arguments in attempts:
        done = run("import", *arguments, "--home", home.path, check=False)
        assert (done.returncode, "s3cret" in done.stdout + done.stderr) == (status, False), done.stderr
    assert not [path for path in home.path.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_an_sqlite_file_is_read_by_its_one_fitting_table(tmp_path):
    path = make_sqlite(tmp_path / "shop.sqlite", TABLES)
    events, items = read(path, path)
    assert (len(events), set(items)) == (2, {"A-1", "B-2"})
    make_sqlite(path, ["create table clicks (user_id, item_id);"])
    with pytest.raises(VicinoError, match=r"reviews, products, clicks.*--query"):
        read(path)


def test_an_sqlite_column_may_change_its_type(tmp_path, monkeypatch):
    monkeypatch.setattr("vicino_batch.user_files.databases._BATCH_ROWS", 2)
    rows = "(1, 1, null), (1, 2, null), (1, 3, 4), ('x', 4, 4.5), (2, 5, 1)"
    path = make_sqlite(
        tmp_path / "a.db", ["create table t (user, item, rating);", f"insert into t values {rows};"]
    )
    assert [(e["user_id"], e["rating"]) for e in read(path)[0]] == [
        ("1", None),
        ("1", None),
        ("1", 4),
        ("x", 4.5),
        ("2", 1),
    ]


def test_a_query_needs_a_database(write):
    with pytest.raises(VicinoError, match="--query needs a database"):
        read(write("user,item\na,b\n"), query="select 1")


def test_a_feed_is_fetched_whole_or_not_at_all():
    class Feed(BaseHTTPRequestHandler):
        def do_GET(self):
            body = b"id,title\n1,Lamp\n"
            self.send_response(200 if self.headers["Authorization"] == "Basic bWU6czNjcmV0" else 401)
            self.send_header("Content-Length", str(len(body) + 9 * ("cut" in self.path)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Feed) as server:
        threading.Thread(target=server.serve_forever).start()
        place = f"127.0.0.1:{server.server_port}"
        try:
            assert read(None, f"http://me:s3cret@{place}/feed")[1]["1"].title == "Lamp"
            for address, cause in (f"me:s3cret@{place}/cut", "broke off"), (f"{place}/?token=s3cret", "401"):
                with pytest.raises(VicinoError, match=cause) as caught:
                    read(None, f"http://{address}")
                assert "s3cret" not in str(caught.value)
        finally:
            server.shutdown()


@pytest.mark.parametrize("login", ["", "me@", "me:s3cret@", ":s3cret@"])
def test_a_password_never_takes_the_place_of_the_user(login):
    assert Url(f"postgres://{login}db/shop").with_login("postgresql") == f"postgresql://{login}db/shop"
