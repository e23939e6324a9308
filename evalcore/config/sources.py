"""The config's tables that say where data lies and how to read it."""

import datetime as dt
import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from evalcore.config import path_dates
from evalcore.config.section import Section
from evalcore.config.values import (
    Count,
    Days,
    Encoding,
    Location,
    Name,
    SourceLocation,
    Values,
    Variable,
    Zone,
)


def binds_date(query: str | None) -> bool:
    """Whether a query has the parameter `:date`. The cast `::date` is not it."""
    return bool(re.search(r"(?<![:\w\\]):date\b", query or ""))


class Source(Section):
    """The keys that every source has: a file or a query, and how its cells are written."""

    path: SourceLocation | None = Field(
        None, description="A CSV, Parquet or xlsx file, a folder or a glob: relative to the config, or an `s3://` URL."
    )
    query: Name | None = Field(None, description="A SQL query, in place of `path`.")
    url_env: Variable = Field("CHURNWATCH_SOURCE_URL", description="The variable that holds the query's database URL.")
    encoding: Encoding = Field("utf-8-sig", description="A text file's encoding.")
    decimal: Literal[".", ","] = Field(".", description="The decimal mark.")
    date_format: Name | None = Field(None, description="A strptime format, for dates that are not year-first.")
    time_unit: Literal["s", "ms"] | None = Field(None, description="Its times are Unix seconds or milliseconds.")
    escape: Literal["quote", "backslash"] = Field("quote", description="What stands before a quote inside a value.")
    success_file: bool | None = Field(
        None, description="Whether a folder waits for `_SUCCESS`. Default: if its parts are named as Spark's are."
    )
    sheet: Name | None = Field(None, description="The xlsx sheet, where several hold data.")
    customer_id: Name = Field("customer_id", description="The column of customer ids, read as text.")
    timezone: Zone | None = Field(None, description="The zone of its times that name none. Default: the config's.")
    where: dict[Name, Values] = Field({}, description="Keep only rows with one of these values, by column.")
    owner: Name | None = Field(None, description="Whom to call when it cannot be read or is broken.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.query is None):
            raise ValueError("give exactly one of `path` and `query`")
        return self


class Batches(Source):
    """The config's `[batches]`: where the scored customers come from."""

    date_column: Name | None = Field(None, description="The column of batch dates, where one table holds every batch.")
    date_in_path: Annotated[str, AfterValidator(path_dates.checked)] = Field(
        path_dates.ISO, description="How `{date}` is written in `path`, as in `%Y%m%d`."
    )
    score: Name = Field("score", description="The column of churn scores.")
    score_is: Literal["probability", "rank"] = Field(
        "probability", description="What the score is. A rank is any number, and higher is riskier."
    )
    listed: Name | None = Field(None, description="A yes/no column: audit this submitted list, not build one.")
    model_version: Name | None = Field(None, description="The column that names the scoring model.")
    features_as_of: Name | None = Field(None, description="A time column that may not pass the cutoff.")
    due_hour: int = Field(12, ge=0, le=24, description="A batch delivered after this local hour of its date is late.")

    def dated(self, location: str, batch_date: dt.date | None) -> str:
        """The location with `batch_date` in place of `{date}`."""
        return location.replace("{date}", batch_date.strftime(self.date_in_path)) if batch_date else location


class CompleteThrough(Section):
    """How the label feed's last complete day is known."""

    file: Location | None = Field(None, description="A file that holds the last complete day, as an ISO date.")
    encoding: Encoding = Field("utf-8-sig", description="That file's encoding.")
    date: dt.date | None = Field(None, description="That day itself.")
    query: Name | None = Field(None, description="A query that returns that day.")
    lag_days: Days | None = Field(None, description="That day is this many before the newest event not in the future.")

    @property
    def declared(self) -> bool:
        """Whether the config says how far the feed reaches. If not, no label ever matures."""
        return any(way is not None for way in (self.file, self.date, self.query, self.lag_days))

    @model_validator(mode="before")
    @classmethod
    def _a_table(cls, value: object) -> object:
        if not isinstance(value, dict | cls):
            raise ValueError(
                'write { date = 2026-09-30 }, { file = "complete_through.txt" }, { query = "SELECT ..." } '
                "or { lag_days = 2 }"
            )
        return value

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.file, self.date, self.query, self.lag_days].count(None) != 3:
            raise ValueError("give exactly one of `file`, `date`, `query` and `lag_days`")
        return self


class Suspended(Section):
    """The config's `[labels.suspended]`: how a suspended account counts."""

    column: Name = Field(description="The label feed's column that marks a row as a suspension.")
    values: tuple[Name, ...] = Field(min_length=1, description="The values of that column which do so.")
    rule: Literal["churn", "not_churn", "exclude"] = Field(description="How a suspended account counts.")


class Labels(Source):
    """The config's `[labels]`: the log of events, and what counts as churn in it."""

    occurred_at: Name = Field("occurred_at", description="The column of event times. Without a zone they are local.")
    churn_is: Literal["event", "no_event"] = Field("event", description="A cancellation, or no purchase or visit.")
    horizon_days: Count = Field(30, le=730, description="The label window, in local days.")
    early_days: Count = Field(7, le=7, description="The first days, by which a list is judged early.")
    overdue_days: Days = Field(7, description="Labels this many days past a window's end are overdue.")
    blind_days: Count = Field(28, le=730, description="Labels overdue or in doubt for this many days pause contact.")
    ignore_case: bool = Field(False, description="Match ids to the batch's whatever their letter case.")
    started_at: Name | None = Field(
        None, description="Rows are subscriptions that start at this time. Churn is the end of a customer's last one."
    )
    complete_through: CompleteThrough = Field(default_factory=CompleteThrough.model_construct)
    suspended: Suspended | None = None


class ContactLog(Source):
    """The config's `[contact_log]`: the sender's record of whom it contacted."""

    contacted_at: Name = Field("contacted_at", description="The column of contact times.")
