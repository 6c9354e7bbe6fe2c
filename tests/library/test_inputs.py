"""What a notebook brings."""

import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from tests.support import data
from vicino import Recommender, neighbors

WITHOUT_POSIX = """
import os, sys
import numba, pyarrow.dataset, scipy.sparse  # each has its own ways for Windows
class Missing:
    def find_spec(self, name, *_):
        if name in ABSENT:
            raise ModuleNotFoundError(name=name)
ABSENT = "fcntl", "pwd", "grp", "resource", "termios"
sys.meta_path.insert(0, Missing())
for name in ABSENT:
    sys.modules.pop(name, None)
import concurrent.futures.thread, logging, random, threading
for name in "getuid", "geteuid", "fork", "register_at_fork", "sched_getaffinity", "nice":
    vars(os).pop(name, None)
import vicino
listed = vicino.Recommender.fit(sys.argv[1]).recommend("u1")
print(len(listed), len(vicino.evaluate(sys.argv[1], "item_knn")) > 0)
"""


def test_the_library_needs_nothing_that_windows_lacks(ratings_file):
    ratings_file.write_text(ratings_file.read_text(), "utf-16")  # which needs scratch space
    done = subprocess.run([sys.executable, "-c", WITHOUT_POSIX, ratings_file], capture_output=True, text=True)
    assert done.stdout == "10 True\n", done.stderr


@pytest.mark.parametrize("make", [lambda n: uuid.UUID(int=n), lambda n: Decimal(f"{n}.000"), np.int16, str])
def test_every_call_takes_the_ids_that_fit_takes(make):
    rows = [
        {"user_id": make(u), "item_id": make(i), "rating": 1 + i % 5}
        for u in range(10, 20)
        for i in range(u, u + 4)
    ]
    rec, user, item = Recommender.fit(rows, method="item_knn"), make(12), make(13)
    name = rec.recommend_many(user)["user_id"].unique().to_pylist()
    assert (
        name == rec.recommend_many([user])["user_id"].unique().to_pylist() == [str(user).removesuffix(".000")]
    )
    assert rec.recommend(user, exclude=item) == rec.recommend(name[0], exclude=[item]) != rec.recommend()
    assert rec.similar_items(item) == rec.similar_items([item])
    assert rec.predict(user, item) == pytest.approx(rec.predict_pairs([user], [item]))
    rec.observe({"user_id": make(99), "item_id": item, "rating": 5})
    rec.put_items({"item_id": item, "title": "Found"})
    assert rec.recommend(history=[item], method="item_knn")
    assert rec.recommend(make(99), candidates=[item])[0].title == "Found"


def test_decimal_ids_in_parquet_lose_the_zeros_of_their_type(tmp_path):
    ids = pa.array(map(Decimal, ["1", "0", "100", "2.50"]), pa.decimal128(38, 9))
    pq.write_table(pa.table({"user_id": ids, "item_id": ids}), tmp_path / "a.parquet")
    table = Recommender.fit(tmp_path / "a.parquet", method="popular").recommend_many()
    assert set(table["user_id"].to_pylist()) == {"1", "0", "100", "2.5"}


def test_a_wide_frame_and_a_sparse_matrix_give_the_lists_of_the_long_table():
    long = pa.Table.from_pylist(data.ratings()).to_pandas().drop(columns="timestamp")
    long = long.assign(user_id=long.user_id.factorize()[0], item_id=long.item_id.factorize()[0])
    wide = long.pivot_table(index="user_id", columns="item_id", values="rating")
    sources = long, wide, sparse.csr_array(wide.fillna(0).to_numpy())
    first, *others = (Recommender.fit(source, method="item_knn").similar_items(3) for source in sources)
    assert others == [first, first]


@pytest.mark.parametrize("form", ["coo", "csr"])
def test_small_integers_that_repeat_do_not_overflow(form):
    def table(kind):
        ones, users, items = np.ones(203, kind), [0] * 201 + [1, 1], [0] * 200 + [1, 0, 1]
        parts = (ones, (users, items)) if form == "coo" else (ones, items, [0, 201, 203])
        return neighbors(getattr(sparse, f"{form}_array")(parts), 1).toarray()

    assert table(np.int8) == pytest.approx(table(np.int64))
    assert table(np.int8).max() > 0
