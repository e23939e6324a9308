"""Reads the `report_*` views, which docs/reference.md describes."""

from typing import Any

import sqlalchemy as sa

from evalcore.store.transactions import Store

_METRICS = sa.table(
    "report_metrics",
    sa.column("programme"),
    sa.column("batch_date", sa.Date),
    *map(sa.column, ["metric", "value", "low", "high", "numerator", "denominator", "reason", "model_version", "basis"]),
    sa.column("in_doubt", sa.Boolean),
    *map(sa.column, ["horizon_days", "revision"]),
)
METRIC_COLUMNS = tuple(_METRICS.columns.keys())


def metric_rows(store: Store, programme_name: str) -> list[dict[str, Any]]:
    """The rows of `report_metrics`, by batch date and metric. The name is given, since a scratch store records none."""
    query = sa.select(_METRICS).order_by(_METRICS.c.batch_date, _METRICS.c.metric)
    with store.reading() as connection:
        return [{**row, "programme": programme_name} for row in connection.execute(query).mappings()]
