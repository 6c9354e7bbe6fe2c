import bz2
import gzip
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile

import pytest

import vicino
from tests.support.processes import eventually
from vicino_batch.user_files import scratch
from vicino_core.errors import VicinoError
from vicino_core.eventlog.log import Log

ROWS = b"user,item\n" + b"1,2\n" * 2**21


def zipped(*names, content=ROWS):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.mark.parametrize(
    "pack",
    [
        lambda: gzip.compress(ROWS),
        lambda: bz2.compress(gzip.compress(ROWS)),
        lambda: zipped(*(f"{n}.csv" for n in range(16)), content=ROWS[: 2**19 + 2]),
        lambda: zipped("[Content_Types].xml", "xl/worksheets/sheet1.xml"),
    ],
    ids=["gzip", "nested", "zip", "xlsx"],
)
def test_what_unpacks_beyond_the_limit_is_refused_and_leaves_nothing(
    store, write, home, temporary, monkeypatch, pack
):
    monkeypatch.setattr(scratch, "UNPACKED_GRACE_BYTES", 2**20)
    path = write(pack())
    for read in (store, lambda path: store(path, dry_run=True), vicino.Recommender.fit, vicino.evaluate):
        with pytest.raises(VicinoError, match="unpacks to over 200 times its size"):
            read(path)
    assert [*Log(home).imports_folder.iterdir(), *temporary.iterdir()] == []


def test_ordinary_data_may_unpack_to_any_size(store, monkeypatch):
    monkeypatch.setattr(scratch, "UNPACKED_GRACE_BYTES", 0)
    rows = "user,item\n" + "".join(f"customer-{n // 50},product-{n % 97}\n" for n in range(20_000))
    assert store(gzip.compress(rows.encode())).events == 20_000


def test_standard_input_stops_at_the_limit_and_before_the_disk_is_full(store, home, monkeypatch):
    def refusal():
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(ROWS)))
        with pytest.raises(VicinoError) as caught:
            vicino.Recommender.fit("-")
        return str(caught.value)

    with monkeypatch.context() as patch:
        patch.setattr(scratch, "SCRATCH_BYTES", 2**20)
        assert "standard input needs over" in refusal()
    usage = shutil.disk_usage(home.path)._replace(free=2**22)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "too little free disk" in refusal()
    assert store(gzip.compress(ROWS[:30])).events == 5


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_nothing_that_the_next_does_not_clear(temporary, events, how):
    command = [sys.executable, "-m", "vicino", "import", "-", "--dry-run"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=temporary, env=os.environ) as process:
        eventually(lambda: len([*temporary.glob("*/*")]) == 2)
        assert events(gzip.compress(ROWS[:14]), "item_id") == ["2"]
        assert len([*temporary.glob("*/*")]) == 2
        process.send_signal(how)
        process.wait()
    assert any(temporary.iterdir()) == (how == signal.SIGKILL)
    events(gzip.compress(ROWS[:14]))
    assert not any(temporary.iterdir())
