"""What the catalogue says of items, as weighted terms: their tags and the words of their titles.

This is worked out where lists are served, so an item has terms from the moment it is in the catalogue.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vicino_core.catalogue.items import Item
from vicino_core.garbage_collection import without_collections
from vicino_core.numeric.arrays import read_only
from vicino_core.numeric.csr import Csr

WORD, TAG = 0, 1  # a term's kind is its index modulo 2
_MOST_PIECES, _MOST_WORDS_PER_PIECE = 24, 8  # a piece is a tag, or what stands between spaces in a title
_HASH_BITS = 33
_ITEMS_PER_READ = 100_000  # few enough that a thread which reads them never holds the GIL for long
_WORDS = re.compile(r"\w{2,}")


class Content(NamedTuple):
    """The items' terms as TF-IDF weights. An item's words, and its tags, each make a vector of length 1."""

    terms: Csr  # a row per item
    holders: Csr  # a row per term

    def widened(self, item_count: int) -> Self:
        """This content, with empty rows for the items that have come since."""
        indptr = np.pad(self.terms.indptr, (0, item_count + 1 - len(self.terms.indptr)), "edge")
        return self._replace(terms=self.terms._replace(indptr=read_only(indptr)))


class Descriptions:
    """Items' terms by item index. Text is read only when content is asked for, and only once."""

    def __init__(self) -> None:
        self.unread: dict[int, Item] = {}
        self._pairs = np.zeros(0, np.int64)  # sorted; the item's index above the term's hash

    def weighing(self, order: np.ndarray) -> Callable[[], Content]:
        """The work of making the content, which any thread may do.

        `order` has every item index once, in the order in which a term lists its holders.
        """
        unread, self.unread = self.unread, {}

        @without_collections()
        def work() -> Content:
            indices, items = np.fromiter(unread, np.int64), list(unread.values())
            is_unread = np.zeros(len(order), bool)
            is_unread[indices] = True
            parts = [self._pairs[~is_unread[self._pairs >> _HASH_BITS]]]
            for first in range(0, len(items), _ITEMS_PER_READ):
                some = slice(first, first + _ITEMS_PER_READ)
                parts += _read(indices[some], items[some])
            pairs = np.sort(np.concatenate(parts))
            self._pairs = pairs[np.diff(pairs, prepend=-1) > 0]
            return _weighed(self._pairs >> _HASH_BITS, self._pairs & (2**_HASH_BITS - 1), order)

        return work


def _read(indices: np.ndarray, items: list[Item]) -> Iterator[np.ndarray]:
    """The items' (index, term hash) pairs.

    Titles are cut at spaces first, so Python reads each distinct piece once.
    """
    titles = pc.utf8_split_whitespace(pa.array([item.title or "" for item in items], pa.string()))
    tags = pa.array([item.tags for item in items], pa.list_(pa.string()))
    for kind, rows in (WORD, titles), (TAG, tags):
        rows = pc.list_slice(rows, 0, _MOST_PIECES)
        pieces = rows.flatten().dictionary_encode()
        distinct = [_hashes(piece, kind) for piece in pieces.dictionary.to_pylist()]
        hashes = pa.array(distinct, pa.list_(pa.int64())).take(pieces.indices)
        owners = indices[rows.value_parent_indices().take(hashes.value_parent_indices()).to_numpy()]
        yield owners << _HASH_BITS | hashes.flatten().to_numpy()


def _hashes(piece: str, kind: int) -> list[int]:
    terms = _WORDS.findall(piece)[:_MOST_WORDS_PER_PIECE] if kind == WORD else [piece]
    return [2 * crc32(term.casefold().encode()) + kind for term in terms]


def _weighed(items: np.ndarray, hashes: np.ndarray, order: np.ndarray) -> Content:
    # Numbered in order of hash, terms get the same indices in every process.
    coded = pa.array(hashes).dictionary_encode()
    numbers = np.argsort(np.argsort(coded.dictionary.to_numpy())).astype(np.int32)[coded.indices.to_numpy()]
    kinds, counts = (hashes & 1).astype(np.int32), np.bincount(numbers)[numbers]
    weights = np.log((1 + np.count_nonzero(np.bincount(items))) / (1 + counts)) + 1
    # A term of one item matches nothing, so it only weakens that item's other matches a little.
    shared, vectors = counts > 1, 2 * items + kinds
    weights /= np.sqrt(np.bincount(vectors, np.where(shared, 1, 0.1) * weights**2))[vectors]
    indptr = np.concatenate([[0], np.cumsum(np.bincount(items[shared], minlength=len(order)))])
    columns = (2 * numbers + kinds)[shared]
    terms = Csr.of(indptr, columns, weights[shared], columns.max(initial=0) + 1)
    holders = terms.to_scipy()[order].tocsc()
    return Content(terms, Csr.of(holders.indptr, order[holders.indices], holders.data, len(order)))
