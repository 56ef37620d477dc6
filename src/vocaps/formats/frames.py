"""Results as pandas DataFrames."""

from collections.abc import Iterable, Sequence

import pandas

from vocaps.formats.rows import label_columns
from vocaps.results import Result, columns


def data_frame(kind: type[Result], results: Iterable[Result], labels: Sequence[str]) -> pandas.DataFrame:
    """A row for each result, with a column for each label in place of `scores` or `seconds`."""
    results, table = list(results), []
    for name, about in columns(kind).items():
        values = [getattr(result, name) for result in results]
        if about.get("per_label"):
            for label, column in label_columns(kind, labels).items():
                table.append(pandas.Series([one.get(label) for one in values], name=column, dtype=float))
        else:
            table.append(pandas.Series(values, name=name, dtype=None if about["digits"] is None else float))
    return pandas.concat(table, axis=1)
