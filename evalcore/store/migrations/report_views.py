"""The `report_*` views of format 2, for people's own SQL. They read the ledger's records, so they are never behind."""

from typing import Literal

import sqlalchemy as sa

Kind = Literal["text", "integer", "float", "boolean", "instant"]

_PROGRAMME = "(SELECT name FROM owners ORDER BY id DESC LIMIT 1)"
# Each batch date's check of record, as in `GateHistory.batches`: the released one, or else the latest.
_OF_RECORD = """checks.id IN (
    SELECT coalesce(max(releases.check_id), max(checks.id))
    FROM checks LEFT JOIN releases ON releases.batch_date = checks.batch_date GROUP BY checks.batch_date)"""


class _SQLite:
    """Reads JSON with SQLite's functions."""

    def document(self, column: str) -> str:
        return column

    def field(self, document: str, name: str, kind: Kind = "text") -> str:
        value = f"json_extract({document}, '$.{name}')"
        if kind == "instant":
            return f"datetime({value})"
        types = {"text": "TEXT", "integer": "INTEGER", "float": "REAL", "boolean": "INTEGER"}
        return f"CAST({value} AS {types[kind]})"

    def members(self, document: str, name: str) -> str:
        return f"json_each({document}, '$.{name}')"

    items = members


class _PostgreSQL:
    """Reads JSON with PostgreSQL's operators."""

    def document(self, column: str) -> str:
        # PostgreSQL refuses a whole document for one NUL character, which a user's text may hold.
        return f"CAST(replace({column}, chr(92) || 'u0000', chr(92) || 'ufffd') AS json)"

    def field(self, document: str, name: str, kind: Kind = "text") -> str:
        types = {"float": "double precision", "instant": "timestamptz"}
        return f"CAST({document} ->> '{name}' AS {types.get(kind, kind)})"

    def members(self, document: str, name: str) -> str:
        return f"json_each({document} -> '{name}')"

    def items(self, document: str, name: str) -> str:
        return f"json_array_elements({document} -> '{name}')"


def create_views(connection: sa.Connection) -> list[str]:
    """Creates the views, and returns their names."""
    queries = _queries(_SQLite() if connection.dialect.name == "sqlite" else _PostgreSQL())
    for name, query in queries.items():
        connection.execute(sa.text(f"CREATE VIEW {name} AS {query}"))
    return list(queries)


def _queries(json: _SQLite | _PostgreSQL) -> dict[str, str]:
    field = json.field
    check, card = json.document("checks.body"), json.document("measurements.body")
    incident, resume = json.document("opened.body"), json.document("closed.body")
    batches = f"""
        SELECT {_PROGRAMME} AS programme, checks.batch_date AS batch_date,
            {field(check, "version")} AS model_version,
            {field(check, "rows", "integer")} AS "rows",
            {field(check, "list_size", "integer")} AS list_size,
            {field(check, "holdouts", "integer")} AS holdouts,
            {field(check, "threshold", "float")} AS threshold,
            releases.id IS NOT NULL AS released,
            {field(check, "live", "boolean")} AS live,
            {field(check, "at", "instant")} AS checked_at
        FROM checks LEFT JOIN releases ON releases.check_id = checks.id
        WHERE {_OF_RECORD}"""
    # The scorecard's own fields are read once, in a subquery that OFFSET keeps from being merged into the outer one.
    metrics = f"""
        SELECT {_PROGRAMME} AS programme, cards.batch_date AS batch_date, figure.key AS metric,
            {field("figure.value", "value", "float")} AS value,
            {field("figure.value", "low", "float")} AS low,
            {field("figure.value", "high", "float")} AS high,
            {field("figure.value", "numerator", "integer")} AS numerator,
            {field("figure.value", "denominator", "integer")} AS denominator,
            {field("figure.value", "reason")} AS reason,
            cards.model_version AS model_version, cards.basis AS basis, cards.in_doubt AS in_doubt,
            cards.horizon_days AS horizon_days, cards.revision AS revision
        FROM (
            SELECT checks.batch_date AS batch_date, measurements.revision AS revision, {card} AS body,
                {field(check, "version")} AS model_version,
                {field(card, "basis")} AS basis,
                {field(card, "doubt")} IS NOT NULL AS in_doubt,
                {field(card, "days", "integer")} AS horizon_days
            FROM checks JOIN measurements ON measurements.check_id = checks.id
            WHERE {_OF_RECORD}
                AND measurements.id IN (SELECT max(id) FROM measurements WHERE kind = 'scorecard/1' GROUP BY check_id)
            LIMIT 1000000000 OFFSET 0
        ) AS cards, {json.members("cards.body", "metrics")} AS figure"""
    findings = f"""
        SELECT {_PROGRAMME} AS programme, checks.batch_date AS batch_date,
            {field("finding.value", "code")} AS code,
            {field("finding.value", "column")} AS column_name,
            {field("finding.value", "action")} AS action,
            {field(check, "at", "instant")} AS checked_at,
            {_OF_RECORD} AS of_record
        FROM checks, {json.items(check, "findings")} AS finding"""
    incidents = f"""
        SELECT {_PROGRAMME} AS programme,
            {field(incident, "id", "integer")} AS id,
            {field(incident, "rule")} AS rule,
            {field(incident, "at", "instant")} AS opened_at,
            {field(resume, "at", "instant")} AS closed_at,
            {field(incident, "version")} AS model_version,
            {field(incident, "by")} AS opened_by,
            {field(resume, "by")} AS closed_by
        FROM (SELECT body FROM journal WHERE kind = 'incident/1') AS opened
        LEFT JOIN (SELECT body FROM journal WHERE kind = 'resume/1') AS closed
            ON {field(resume, "incident", "integer")} = {field(incident, "id", "integer")}"""
    return {
        "report_batches": batches,
        "report_metrics": metrics,
        "report_findings": findings,
        "report_incidents": incidents,
    }
