"""XML: a product feed in RSS or Atom, as Google Merchant takes it, or any list of like elements."""

from collections import Counter
from collections.abc import Iterator
from itertools import batched, islice
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

from vicino_batch.importing.sheets import OBJECTS_PER_CHUNK, Chunk, Sheet, keys_of, objects_chunk
from vicino_batch.importing.sources import File
from vicino_core.errors import VicinoError

_USUAL_ROWS = ("item", "entry", "product", "offer")
_SAMPLED_ELEMENTS, _DEEPEST = 20_000, 50


def xml_sheet(file: File) -> Sheet:
    """A row per element, with its attributes and its children as the columns."""
    found = Counter(
        (len(parents), _name(element.tag))
        for element, parents, _ in islice(_elements(file), _SAMPLED_ELEMENTS)
        if parents and (len(element) or element.attrib)
    )
    usual = [place for place in found if place[1].lower() in _USUAL_ROWS]
    repeated = [place for place, count in found.items() if count > 1]
    row_place = min(usual or repeated or found, key=lambda place: (place[0], -found[place]), default=None)

    def rows() -> Iterator[tuple[Any, float]]:
        for element, parents, done in _elements(file):
            if (len(parents), _name(element.tag)) == row_place:
                yield _value(element), done
                parents[-1].remove(element)

    def chunks() -> Iterator[Chunk]:
        for number, some in enumerate(batched(rows(), OBJECTS_PER_CHUNK, strict=False)):
            numbered = enumerate((row for row, _ in some), number * OBJECTS_PER_CHUNK + 1)
            yield objects_chunk(names, numbered, some[-1][1])

    # A column may first show in the last row, so the names take a pass of their own.
    names = keys_of(row for row, _ in rows())
    return Sheet(file.name, names, chunks, "XML", unit="element")


def _elements(file: File) -> Iterator[tuple[Element, list[Element], float]]:
    """Each element at its end, with its parents and the share of the file read."""
    size, parents = file.path.stat().st_size, list[Element]()
    with file.path.open("rb") as stream:
        try:
            for count, (event, element) in enumerate(iterparse(stream, ("start", "end"))):
                if not count % 2**12:
                    done = stream.tell() / size
                if event == "end":
                    yield parents.pop(), parents, done
                elif len(parents) > _DEEPEST:
                    raise VicinoError(f"{file.name} is nested more than {_DEEPEST} deep.")
                elif not parents and _name(element.tag).lower() == "html":
                    raise VicinoError(f"{file.name} is a web page, not data.")
                else:
                    parents.append(element)
        except ParseError as error:
            raise VicinoError(f"{file.name} is not well-formed XML: {error}.") from None


def _name(tag: str) -> str:
    return tag.rpartition("}")[2]


def _value(element: Element) -> Any:
    """An element's text, or else its parts by name. A part that repeats gives a list."""
    if not len(element) and (element.text or "").strip():
        return element.text
    parts: dict[str, list[Any]] = {_name(name): [value] for name, value in element.attrib.items()}
    for child in element:
        parts.setdefault(_name(child.tag), []).append(child.get("href") or _value(child))
    return {name: values if len(values) > 1 else values[0] for name, values in parts.items()} or None
