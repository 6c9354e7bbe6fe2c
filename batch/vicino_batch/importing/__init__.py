"""Reading users' files and tables: one path for `import`, `up`, `evaluate` and `Recommender`.

A source is unpacked (sources), opened as sheets (formats), mapped to roles (mapping), converted chunk by
chunk (event_rows, item_rows), and then stored (into_log) or returned (into_memory). Of a source that comes
again, only what changed is stored (feeds).
"""

from vicino_batch.importing.feeds.feed import Feed
from vicino_batch.importing.into_log import import_files
from vicino_batch.importing.into_memory import read_tables
from vicino_batch.importing.named_columns import read_columns
from vicino_batch.importing.summary import ImportSummary
from vicino_core.settings.import_options import ImportOptions

__all__ = ["Feed", "ImportOptions", "ImportSummary", "import_files", "read_columns", "read_tables"]
