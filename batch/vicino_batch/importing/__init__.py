"""Reading users' files and tables: one path for `import`, `up`, `evaluate` and `Recommender`.

A source is unpacked (sources), opened as sheets (formats), mapped to roles (mapping), converted chunk by
chunk (events, items), and then stored (storing) or returned (tables).
"""

from vicino_batch.importing.columns import read_columns
from vicino_batch.importing.options import ImportOptions
from vicino_batch.importing.storing import import_files
from vicino_batch.importing.summary import ImportSummary
from vicino_batch.importing.tables import read_tables

__all__ = ["ImportOptions", "ImportSummary", "import_files", "read_columns", "read_tables"]
