"""Gathers the items that may be like one item, and each kind of evidence for them."""

from typing import NamedTuple

import numpy as np

from vicino_core.numeric.csr import Csr
from vicino_core.numeric.jit import jit_fastmath, jit_inner
from vicino_engine.items.content import KINDS, WORD, Content

# A term leads to its first holders, the newest and the most liked, so the cost does not follow the catalogue.
_HOLDERS = 256
_TERM_CELLS = 1_024
_NAME_HOLDERS = 8  # a word of so few titles is a name, as of a series


class Evidence(NamedTuple):
    """Candidates, and a row of values per kind of evidence."""

    items: np.ndarray
    weights: np.ndarray  # per table, the candidates' weights in the item's row
    cosines: np.ndarray  # per kind of term
    rarity: np.ndarray  # one value, from 0 to 1: that of the rarest word that the titles share


@jit_fastmath
def gather(
    item: int,
    tables: tuple[Csr, ...],
    content: Content,
    more: np.ndarray,
    allowed: np.ndarray,
    places: np.ndarray,
) -> Evidence:
    """The items of the item's rows in the tables, the allowed holders of its terms, and `more`.

    `places` has an int32 zero per known item, and is left so.
    """
    terms, holders = content
    own = terms.indices[terms.indptr[item] : terms.indptr[item + 1]]
    room = len(more) + _HOLDERS * len(own)
    for table in tables:
        room += len(_row(table, item))
    items, places[item] = np.empty(room, np.int32), -1
    count = 0
    for other in more:
        count = _take(other, places, items, count)
    for table in tables:
        for neighbor in _row(table, item):
            count = _take(neighbor, places, items, count)
    for term in own:
        left = _HOLDERS
        for holder in _row(holders, term):
            if allowed[holder]:
                count, left = _take(holder, places, items, count), left - 1
            if not left:
                break

    weights = np.zeros((len(tables), count), np.float32)
    for number, table in enumerate(tables):
        for step, other in enumerate(_row(table, item)):
            if places[other] > 0:
                weights[number, places[other] - 1] = table.values[table.indptr[item] + step]
    places[item] = 0
    for other in items[:count]:
        places[other] = 0
    cosines, rarity = _cosines(item, items[:count], content)
    return Evidence(items[:count], weights, cosines, rarity)


@jit_fastmath
def _row(matrix: Csr, row: int) -> np.ndarray:
    if row >= len(matrix.indptr) - 1:
        return matrix.indices[:0]
    return matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]


@jit_inner
def _take(other: int, places: np.ndarray, items: np.ndarray, count: int) -> int:
    """Add an item unless `items` has it, and return their count. `places` count from 1."""
    if places[other]:
        return count
    items[count], places[other] = other, count + 1
    return count + 1


@jit_fastmath
def _cosines(item: int, others: np.ndarray, content: Content) -> tuple[np.ndarray, np.ndarray]:
    (indptr, indices, values, _), holders = content.terms, content.holders.indptr
    rarity = np.zeros(len(others), np.float32)
    cosines, cells = np.zeros((KINDS, len(others)), np.float32), np.full(_TERM_CELLS, -1, np.int64)
    for place in range(indptr[item], indptr[item + 1]):
        cells[_cell(cells, indices, indices[place])] = place
    for number, other in enumerate(others):
        for place in range(np.uint64(indptr[other]), np.uint64(indptr[other + 1])):
            own = cells[_cell(cells, indices, indices[place])]
            if own >= 0:
                cosines[indices[place] % KINDS, number] += values[own] * values[place]
                term = indices[place]
                if term % KINDS == WORD:
                    rarity[number] = max(rarity[number], _NAME_HOLDERS / (holders[term + 1] - holders[term]))
    return cosines, np.sqrt(np.minimum(rarity, np.float32(1)))


@jit_inner
def _cell(cells: np.ndarray, indices: np.ndarray, term: int) -> int:
    """The cell that has the place of this term, or the empty one where it belongs."""
    cell = np.int64(term // KINDS) & (_TERM_CELLS - 1)
    while cells[cell] >= 0 and indices[cells[cell]] != term:
        cell = (cell + 1) & (_TERM_CELLS - 1)
    return int(cell)
