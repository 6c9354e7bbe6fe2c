"""Reading users' files and tables: one path for `import`, `up`, `evaluate` and `Recommender`.

A source is unpacked (sources), opened as sheets (formats), mapped to roles (mapping), converted chunk by
chunk (events, items), and then stored (storing) or returned (tables).
"""

from vicino_batch.importing.into_log import import_files
from vicino_batch.importing.into_memory import read_tables
from vicino_batch.importing.named_columns import read_columns
from vicino_batch.importing.options import ImportOptions
from vicino_batch.importing.summary import ImportSummary

__all__ = ["ImportOptions", "ImportSummary", "import_files", "read_columns", "read_tables"]
