"""`s3://` URLs, against an S3 server on loopback."""

import gzip
import io
import uuid

import boto3
import pandas as pd
import pyarrow as pa
import pytest
from moto.server import ThreadedMotoServer

from tests.support import data
from tests.support.processes import run, run_json
from vicino_batch.importing import ImportOptions, import_files
from vicino_batch.user_files.exporting import export_events
from vicino_batch.user_files.writing import write_rows
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log
from vicino_core.home import Home
from vicino_core.settings import Settings


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    nothing = str(tmp_path_factory.mktemp("aws") / "none")
    # With all of these set, no client looks anywhere else for an address or a key.
    variables = {
        **dict.fromkeys(
            ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"], "http://{}:{}".format(*server.get_host_and_port())
        ),
        **dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy"),
        **dict.fromkeys(["AWS_REGION", "AWS_DEFAULT_REGION"], "us-east-1"),
        **dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], nothing),
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
            patch.delenv(name, raising=False)
        yield boto3.resource("s3", endpoint_url=variables["AWS_ENDPOINT_URL"])
    server.stop()


@pytest.fixture
def bucket(s3):
    return s3.create_bucket(Bucket=uuid.uuid4().hex)


def test_import_export_and_bulk_lists(bucket, home, ratings_file, films_file):
    url = f"s3://{bucket.name}"
    bucket.put_object(Key="in/50% ü #1?.csv.gz", Body=gzip.compress(ratings_file.read_bytes()))
    bucket.put_object(Key="titles.csv", Body=films_file.read_bytes())
    bucket.put_object(Key="users.csv", Body=b"user_id\nu0\nu1\n")
    run("import", f"{url}/in/50% ü #1?.csv.gz", "--items", f"{url}/titles.csv", "--home", home.path)
    assert [(found.events, found.items) for found in Log(home).imports()] == [(len(data.ratings()), 100)]

    exported = run_json("export", f"{url}/out/events.parquet", "--home", home.path)
    assert exported == {"events": len(data.ratings()), "path": f"{url}/out/events.parquet"}
    events = pd.read_parquet(io.BytesIO(bucket.Object("out/events.parquet").get()["Body"].read()))
    assert events["rating"].sum() == sum(row["rating"] for row in data.ratings())

    run("build", "--method", "item_knn", "--home", home.path)
    run(
        "recommend",
        "--users",
        f"{url}/users.csv",
        "--n",
        3,
        "--output",
        f"{url}/lists.csv",
        "--home",
        home.path,
    )
    lists = pd.read_csv(bucket.Object("lists.csv").get()["Body"])
    assert lists.groupby("user_id")["item_id"].agg(data.genres_of).to_dict() == {
        "u0": {"horror"},
        "u1": {"comedy"},
    }


def test_a_prefix_is_read_as_a_folder(bucket, home, settings, films_file):
    for key, body in {
        "day/part-1.csv": b"user_id,item_id\nada,horror-1\n",
        "day/late/part-2.csv": b"user_id,item_id\nbo,horror-2\n",
        "day/movies.csv": films_file.read_bytes(),
        "day/_SUCCESS": b"",
        "day-after/part-1.csv": b"user_id,item_id\ncy,horror-3\n",
    }.items():
        bucket.put_object(Key=key, Body=body)
    for ending in ("", "/"):
        import_files(home, [f"s3://{bucket.name}/day{ending}"], None, ImportOptions(), settings)
    assert sorted(Log(home).read("events")["user_id"].to_pylist()) == ["ada", "bo"]
    assert len(Log(home).read("items")) == 100


@pytest.mark.parametrize("extension", ["parquet", "csv", "jsonl"])
def test_an_export_comes_back_the_same(bucket, built_home, settings, tmp_path, extension):
    url, other = f"s3://{bucket.name}/events.{extension}", Home.create(tmp_path / "other")
    export_events(built_home, settings, url)
    import_files(other, [url], None, ImportOptions(), settings)
    ours, theirs = (
        Log(home).read("events").drop_columns("arrival").to_pylist() for home in (built_home, other)
    )
    assert ours == theirs


def test_what_is_missing_is_named(bucket, built_home, settings):
    for url in (f"s3://{bucket.name}/absent.csv", "s3://no-such-bucket/a.csv", "s3://"):
        with pytest.raises(VicinoError, match=url):
            import_files(built_home, [url], None, ImportOptions(), settings)
    with pytest.raises(VicinoError, match=r"s3://no-such-bucket/a\.csv cannot be written"):
        export_events(built_home, settings, "s3://no-such-bucket/a.csv")


def test_a_failed_write_leaves_the_object_as_it_was(bucket):
    bucket.put_object(Key="lists.csv", Body=b"yesterday")
    batch = pa.record_batch({"n": [1]})

    def batches():
        yield batch
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_rows(batches(), batch.schema, f"s3://{bucket.name}/lists.csv")
    assert bucket.Object("lists.csv").get()["Body"].read() == b"yesterday"


def test_an_object_past_the_limit_is_not_fetched(bucket, home, ratings_file, monkeypatch):
    bucket.put_object(Key="ratings.csv", Body=ratings_file.read_bytes())
    monkeypatch.setattr("vicino_batch.user_files.scratch.SCRATCH_BYTES", 100)
    with pytest.raises(VicinoError, match=r"ratings\.csv needs over"):
        import_files(home, [f"s3://{bucket.name}/ratings.csv"], None, ImportOptions(), Settings())
    assert list(Log(home).imports_folder.iterdir()) == []
