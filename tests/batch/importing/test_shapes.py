"""Matrices and baskets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

MATRIX = "user,Ran,Up,Heat\nann,4,,2\nbob,,5,1\n"
RATED = [("ann", "Ran", 4), ("ann", "Heat", 2), ("bob", "Up", 5), ("bob", "Heat", 1)]
LONG = pd.DataFrame(RATED, columns=["user", "item", "rating"])
PIVOT = LONG.pivot_table(index="user", columns="item", values="rating")


@pytest.mark.parametrize(
    "source",
    [
        MATRIX,
        MATRIX.replace("user", "").replace(",", ";"),
        "movie,ann,bob\nRan,4,\nUp,,5\nHeat,2,1\n",
        PIVOT,
        PIVOT.T,
        LONG.pivot_table(index="user", columns="item", values="rating", margins=True),
        "Ran,Up,Heat,user\n4e0,,2,ann\n,5,1,bob\n",
        PIVOT.fillna(0),
        PIVOT.reset_index(),
        PIVOT.rename_axis(index=None, columns=None),
        LONG.pivot_table(index="user", columns="item"),
        pl.from_pandas(PIVOT.reset_index()),
    ],
    ids=range(12),
)
def test_a_matrix_gives_its_filled_cells(events, source):
    assert sorted(events(source)) == sorted(RATED)


def test_a_matrix_whose_items_are_numbers(events):
    assert events("userId,10,20,30\n1,4,,\n2,,,3\n") == [("1", "10", 4), ("2", "30", 3)]


def test_a_small_full_matrix_is_named(events, refusal):
    assert "--layout matrix" in refusal("user,Ran,Up\nann,4,3\nbob,1,5\n")
    assert len(events("user,Ran,Up\nann,4,3\nbob,1,5\n", layout="matrix")) == 4


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_matrix])
def test_a_scipy_matrix(events, form):
    cells = np.array([[0, 4, 0], [2, 0, 5]])
    assert events(form(cells)) == [("0", "1", 4), ("1", "0", 2), ("1", "2", 5)]
    assert events(form(cells > 0), "type") == ["view"] * 3


def test_repeated_cells_add_up_without_overflow(events):
    matrix = sparse.coo_array((np.ones(200, np.int8), (np.zeros(200, int), np.zeros(200, int))))
    assert events(matrix, "strength") == events("user,item,plays\na,b,200\n", "strength")


@pytest.mark.parametrize(
    "stacked",
    [
        PIVOT.stack(future_stack=True),
        PIVOT.stack(future_stack=True).reset_index(),
        PIVOT.reset_index().melt("user", value_name="rating"),
    ],
    ids=range(3),
)
def test_the_gaps_of_a_stacked_pivot_table_are_no_events(events, store, stacked):
    with pytest.warns(UserWarning, match="Skipped 2 rows: no rating"):
        assert sorted(events(stacked)) == sorted(RATED)
    assert "2 rows: no rating" in "\n".join(store(stacked).lines())


@pytest.mark.parametrize(
    "text",
    [
        "rye,soft cheese,figs\nfigs,limes\nrye,dates\n",
        "rye,soft cheese,figs\nfigs,limes,\nrye,dates,\n",
        "1,2,3\n3,4\n1,5\n7,8,9,1\n",
    ],
)
def test_baskets_are_named_and_then_read(events, refusal, text):
    assert "--layout baskets" in refusal(text)
    rows = events("Till 4\n\nItem 1,Item 2\n" + text, "user_id session_id item_id type", layout="baskets")
    baskets = {session: [item for _, own, item, _ in rows if own == session] for _, session, _, _ in rows}
    assert [*baskets.values()] == [line.strip(",").split(",") for line in text.splitlines()]
    assert {(user, kind) for user, _, _, kind in rows} == {(None, "purchase")}


def test_a_long_stacked_table_in_any_order(store, small_blocks):
    rows = [f"u{user},i{item},{'' if (user + item) % 7 else 3}\n" for user in range(21) for item in range(20)]
    np.random.default_rng(0).shuffle(rows)
    assert store("user,item,rating\n" + "".join(rows) + ",,\n").types == {"rating": 60}
