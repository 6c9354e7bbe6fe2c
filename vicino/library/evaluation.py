"""`vicino.evaluate`."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from vicino.library.arguments import split_options
from vicino_batch.evaluation.compare import EvaluationProtocol, compare
from vicino_batch.importing import read_tables
from vicino_core.catalogue.items import Catalogue
from vicino_core.inputs import checked


def evaluate(
    events: Any,
    methods: Sequence[Any] | None = None,
    *,
    predictors: Sequence[Any] | None = None,
    items: Any = None,
    test: Any = None,
    **options: Any,
) -> pa.Table:
    """Compare methods and predictors on your events: one row each, with the baselines beside them.

    A method is a name, a dict of settings, or your own model with `fit` and `score`. `options` are `split`,
    `n`, `test_share`, `folds`, `seed` and `sample`, and all that `Recommender.fit` takes.
    """
    protocol = checked(
        EvaluationProtocol,
        {name: options.pop(name) for name in EvaluationProtocol.model_fields.keys() & options},
    )
    settings, reading = split_options(options)
    event_table, item_table = read_tables(events, items, reading, settings)
    test_table = None if test is None else read_tables(test, None, reading.without_queries(), settings)[0]
    methods, predictors = ([names] if isinstance(names, str) else names for names in (methods, predictors))
    return compare(event_table, Catalogue(item_table), settings, protocol, methods, predictors, test_table)
