"""Lists of results that show as a table in a notebook."""

from dataclasses import asdict, dataclass
from html import escape
from typing import Any

from vicino_engine.results import Recommendation


class Results[Row](list[Row]):
    """A plain list of dataclasses, with two conveniences."""

    def to_dicts(self) -> list[dict[str, Any]]:
        return [asdict(row) for row in self]  # type: ignore[call-overload]

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.to_dicts())

    def _repr_html_(self) -> str:
        rows = self.to_dicts()
        names = [name for name in (rows[0] if rows else ()) if any(row[name] is not None for row in rows)]
        head = "".join(f"<th>{name}</th>" for name in names)
        body = "".join(
            f"<tr>{''.join(f'<td>{_cell(row[name])}</td>' for name in names)}</tr>" for row in rows
        )
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


@dataclass(frozen=True)
class PageRow:
    """One row of a page. `kind` is the row's `list`."""

    title: str
    items: Results[Recommendation]
    kind: str


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else escape(str(value))
