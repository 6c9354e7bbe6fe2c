"""What the catalogue says of items, as weighted terms: their tags and the words of their titles.

This is worked out where lists are served, so an item has terms from the moment it is in the catalogue.
"""

import re
from itertools import chain
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np

from vicino_core.arrays import frozen
from vicino_core.catalogue import Item
from vicino_core.model.model import Table

WORD, TAG = 0, 1  # a term's kind is its index modulo 2
_MOST_TERMS = 24  # of each kind, per item
_WORDS = re.compile(r"\w{2,}")


class Content(NamedTuple):
    """An item's words, and its tags, each make a TF-IDF vector of length 1."""

    terms: Table  # a row per item
    holders: Table  # a row per term

    def widened(self, item_count: int) -> Self:
        """With empty rows for the items that have come since."""
        indptr = np.pad(self.terms.indptr, (0, item_count + 1 - len(self.terms.indptr)), "edge")
        return self._replace(terms=self.terms._replace(indptr=frozen(indptr)))


class Descriptions:
    """Items' terms by item index. Text is read only when content is asked for, and only once."""

    def __init__(self) -> None:
        self.revision = 0
        self._unread: dict[int, Item] = {}
        self._hashes: dict[int, list[int]] = {}

    def change(self, index: int, old: Item, new: Item) -> None:
        if (old.title, old.tags) != (new.title, new.tags):
            self._unread[index] = new
            self.revision += 1

    def content(self, order: np.ndarray) -> Content:
        """`order` has every item index once, in the order in which a term lists its holders."""
        self._hashes |= {index: _hashed_terms(item) for index, item in self._unread.items()}
        self._unread.clear()
        rows = [self._hashes.get(index, ()) for index in range(len(order))]
        items = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows), np.int64))
        hashes = np.fromiter(chain.from_iterable(rows), np.int64)
        # Numbered in order of hash, terms get the same indices in every process.
        _, numbers, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        kinds, counts = hashes % 2, counts[numbers]
        weights = np.log((1 + sum(map(bool, rows))) / (1 + counts)) + 1
        # A term of one item matches nothing, so it only weakens that item's other matches a little.
        squares = np.where(counts > 1, 1, 0.1) * weights**2
        weights /= np.sqrt(np.bincount(2 * items + kinds, squares))[2 * items + kinds]
        shared = counts > 1
        items, terms, weights = items[shared], (2 * numbers + kinds)[shared], weights[shared]
        by_term = np.argsort(terms * len(order) + np.argsort(order)[items])
        return Content(
            _table(items, terms, weights, len(rows)),
            _table(terms[by_term], items[by_term], weights[by_term], 0),
        )


def _hashed_terms(item: Item) -> list[int]:
    texts = {WORD: _WORDS.findall(item.title or ""), TAG: item.tags}
    return sorted(
        {2 * crc32(text.casefold().encode()) + kind for kind in texts for text in texts[kind][:_MOST_TERMS]}
    )


def _table(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, least_rows: int) -> Table:
    indptr = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=least_rows))])
    return Table(frozen(indptr), frozen(columns.astype(np.int32)), frozen(values.astype(np.float32)))
