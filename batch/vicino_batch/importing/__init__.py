"""Reading users' files and tables: one path for `import`, `up`, `evaluate` and `Recommender`."""

from vicino_batch.importing.options import ImportOptions
from vicino_batch.importing.run import ImportSummary, import_files, read_tables

__all__ = ["ImportOptions", "ImportSummary", "import_files", "read_tables"]
