"""How many of an item's later buyers its audience holds, against the most active users and a plain sum."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import vicino
from benchmarks import quality_sets

TOP_SHARE, TEST_SHARE, ITEMS_ASKED = 0.05, 0.1, 1_000


def by_time(events: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    events = events.sort_values("timestamp", kind="stable")
    cut = int(len(events) * (1 - TEST_SHARE))
    return events.iloc[:cut], events.iloc[cut:]


def by_last_event(events: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The split of the papers on Amazon Beauty."""
    is_last = ~events.duplicated("user_id", keep="last")
    return events[~is_last], events[is_last]


def measure(name: str, train: pd.DataFrame, test: pd.DataFrame) -> None:
    """A later buyer is a known user who had not bought the item before. No list holds earlier buyers."""
    recommender = vicino.Recommender.fit(train)
    before, after = (rows[["user_id", "item_id"]].astype(str).drop_duplicates() for rows in (train, test))
    users, items = pd.Index(before["user_id"].unique()), pd.Index(before["item_id"].unique())

    def matrix(pairs: pd.DataFrame) -> sparse.csr_array:
        rows, columns = items.get_indexer(pairs["item_id"]), users.get_indexer(pairs["user_id"])
        known = (rows >= 0) & (columns >= 0)
        return sparse.csr_array(
            (np.ones(known.sum()), (rows[known], columns[known])), (len(items), len(users))
        )

    had, later, count = matrix(before), matrix(after), int(TOP_SHARE * len(users))
    later = later > had
    asked = np.random.default_rng(0).permutation(np.flatnonzero(later.sum(1)))[:ITEMS_ASKED]
    found, activity = np.zeros(3), had.sum(0)
    for item in asked:
        neighbours = recommender.similar_items(items[item], 100, by="audience", fill=False)
        summed = [one.score for one in neighbours] @ had[
            items.get_indexer([one.item_id for one in neighbours])
        ]
        is_new, buyers = had[[item]].toarray()[0] == 0, later[[item]].toarray()[0]
        tops = [np.lexsort((-activity, -score, ~is_new))[:count] for score in (activity, summed)]
        tops.append(users.get_indexer([user.user_id for user in recommender.audience(items[item], count)]))
        found += [buyers[top].sum() for top in tops]
    active, plain, ours = found
    print(
        f"| {name} | {ours / later[asked].sum():.1%} | {ours / active:.2f}× | {plain / active:.2f}× |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    print("| set | later buyers in the top 5% | ÷ the most active | a plain sum ÷ the most active |")
    print("|---|--:|--:|--:|")
    measure("Online Retail, by time", *by_time(quality_sets.online_retail(arguments.data)[0]))
    beauty = quality_sets.amazon_beauty(arguments.data)
    measure("Amazon Beauty, by time", *by_time(beauty))
    measure("Amazon Beauty, each user's last", *by_last_event(beauty))


if __name__ == "__main__":
    main()
