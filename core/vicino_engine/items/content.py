"""What the catalogue says of items, as weighted terms: their words, tags and the cells of their vectors.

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
from vicino_engine.items.projection import Projector, cells_of

KINDS = 4
WORD, TAG, VECTOR, DESCRIPTION = range(KINDS)  # a term's kind is its index modulo KINDS
_MOST_PIECES, _MOST_WORDS_PER_PIECE = 24, 8  # a piece is a tag, or what stands between spaces in a title
# A description is read this far, and only its rarest terms are kept, so a request's cost does not follow it.
_DESCRIPTION_CHARACTERS, _DESCRIPTION_PIECES, _DESCRIPTION_TERMS = 8_000, 120, 32
_MARKUP = r"(?is)<(script|style)\b.*?</(script|style)>|</?[a-z!][^<>]*>|&#?\w+;"
_HASH_BITS = 34
_ITEMS_PER_READ = 100_000  # few enough that a thread which reads them never holds the GIL for long
_WORDS = re.compile(r"\w{2,}")


class Content(NamedTuple):
    """The items' terms as TF-IDF weights. An item's terms of each kind make a vector of length 1."""

    terms: Csr  # a row per item
    holders: Csr  # a row per term

    def widened(self, item_count: int) -> Self:
        """This content, with empty rows for the items that have come since."""
        indptr = np.pad(self.terms.indptr, (0, item_count + 1 - len(self.terms.indptr)), "edge")
        return self._replace(terms=self.terms._replace(indptr=read_only(indptr)))


class Descriptions:
    """Items' terms by item index. Text is read only when content is asked for, and only once."""

    def __init__(self, projector: Projector) -> None:
        self._projector = projector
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
                for rows, projected in self._projector.project([item.vector for item in items[some]]):
                    hashes = KINDS * cells_of(projected, len(items[some][rows[0]].vector or b"")) + VECTOR
                    parts.append((indices[some][rows, None] << _HASH_BITS | hashes).ravel())
            pairs = np.sort(np.concatenate(parts))
            self._pairs = pairs[np.diff(pairs, prepend=-1) > 0]
            return _weighed(self._pairs >> _HASH_BITS, self._pairs & (2**_HASH_BITS - 1), order)

        return work


def without_markup(texts: list[str]) -> pa.Array:
    """Texts without their HTML tags and entities."""
    return pc.replace_substring_regex(pa.array(texts, pa.string()), _MARKUP, " ")


def _read(indices: np.ndarray, items: list[Item]) -> Iterator[np.ndarray]:
    """The (index, term hash) pairs of the items' text.

    It is cut at spaces first, so Python reads each distinct piece once.
    """
    titles = pc.utf8_split_whitespace(pa.array([item.title or "" for item in items], pa.string()))
    tags = pa.array([item.tags for item in items], pa.list_(pa.string()))
    # With the title, so that its words match those of other items' descriptions.
    texts = [
        f"{item.title or ''} {item.description[:_DESCRIPTION_CHARACTERS]}" if item.description else ""
        for item in items
    ]
    plain = without_markup(texts)
    for kind, rows in (WORD, titles), (TAG, tags), (DESCRIPTION, pc.utf8_split_whitespace(plain)):
        rows = pc.list_slice(rows, 0, _DESCRIPTION_PIECES if kind == DESCRIPTION else _MOST_PIECES)
        pieces = rows.flatten().dictionary_encode()
        distinct = [_hashes(piece, kind) for piece in pieces.dictionary.to_pylist()]
        hashes = pa.array(distinct, pa.list_(pa.int64())).take(pieces.indices)
        owners = indices[rows.value_parent_indices().take(hashes.value_parent_indices()).to_numpy()]
        yield owners << _HASH_BITS | hashes.flatten().to_numpy()


def _hashes(piece: str, kind: int) -> list[int]:
    terms = [piece] if kind == TAG else _WORDS.findall(piece)[:_MOST_WORDS_PER_PIECE]
    return [KINDS * crc32(term.casefold().encode()) + kind for term in terms]


def _weighed(items: np.ndarray, hashes: np.ndarray, order: np.ndarray) -> Content:
    # Numbered in order of hash, terms get the same indices in every process.
    coded = pa.array(hashes).dictionary_encode()
    numbers = np.argsort(np.argsort(coded.dictionary.to_numpy())).astype(np.int32)[coded.indices.to_numpy()]
    kinds, counts = (hashes % KINDS).astype(np.int32), np.bincount(numbers)[numbers]
    weights = np.log((1 + np.count_nonzero(np.bincount(items))) / (1 + counts)) + 1
    # A term of one item matches nothing, so it only weakens that item's other matches a little.
    shared, vectors = counts > 1, KINDS * items + kinds
    described = np.flatnonzero(shared & (kinds == DESCRIPTION))
    described = described[np.argsort(items[described] << 32 | counts[described], kind="stable")]
    places = np.arange(len(described)) - np.searchsorted(items[described], items[described])
    shared[described[places >= _DESCRIPTION_TERMS]] = False
    weights /= np.sqrt(np.bincount(vectors, np.where(shared, 1, 0.1) * weights**2))[vectors]
    indptr = np.concatenate([[0], np.cumsum(np.bincount(items[shared], minlength=len(order)))])
    columns = (KINDS * numbers + kinds)[shared]
    terms = Csr.of(indptr, columns, weights[shared], columns.max(initial=0) + 1)
    holders = terms.to_scipy()[order].tocsc()
    return Content(terms, Csr.of(holders.indptr, order[holders.indices], holders.data, len(order)))
