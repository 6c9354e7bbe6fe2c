"""Where a text is still to be found on disk."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq


def files_with(folder, *texts):
    """The files that hold one of the texts: in their bytes, or in their columns once decoded."""
    found = []
    for path in sorted(folder.rglob("*")):
        # Vicino may be running, so a file may go at any moment.
        with suppress(FileNotFoundError):
            if path.is_file():
                content = path.read_bytes()
                if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
                    content += _decoded(content)
                if any(text.encode() in content for text in texts):
                    found.append(str(path.relative_to(folder)))
    return found


def _decoded(content):
    """As dictionaries, so that a value shows even if no row uses it any more."""
    schema = pq.read_schema(pa.BufferReader(content))
    names = [field.name for field in schema if field.type == pa.string()]
    table = pq.read_table(pa.BufferReader(content), columns=names, read_dictionary=names)
    chunks = [chunk for column in table.columns for chunk in column.chunks]
    return "\n".join(value for chunk in chunks for value in chunk.dictionary.to_pylist()).encode()
