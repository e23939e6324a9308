"""The typed, frozen policy and its digest. Each key's description is its entry in the reference."""

import datetime as dt
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from evalcore.config.values import (
    CREDENTIALS,
    Count,
    Days,
    Encoding,
    Location,
    Name,
    Number,
    Share,
    Values,
    Variable,
    Zone,
    expand_home,
)
from evalcore.digest import digest
from evalcore.rules.schedule import Schedule


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*")
    @classmethod
    def _no_credentials(cls, value: object, info: ValidationInfo) -> object:
        """Any value but a query may be kept in the ledger or quoted in a message."""
        if info.field_name != "query" and not isinstance(value, Section) and CREDENTIALS.search(str(value)):
            raise ValueError("it holds a login, which would be stored and shown. Secrets belong in the environment")
        return value


class Source(Section):
    path: Location | None = Field(None, description="A CSV, Parquet or xlsx file, relative to the config.")
    query: Name | None = Field(None, description="A SQL query, in place of `path`.")
    url_env: Variable = Field("CHURNWATCH_SOURCE_URL", description="The variable that holds the query's database URL.")
    encoding: Encoding = Field("utf-8-sig", description="A text file's encoding.")
    decimal: Literal[".", ","] = Field(".", description="The decimal mark.")
    date_format: Name | None = Field(None, description="A strptime format, for dates that are not year-first.")
    sheet: Name | None = Field(None, description="The xlsx sheet, where several hold data.")
    customer_id: Name = Field("customer_id", description="The column of customer ids, read as text.")
    timezone: Zone | None = Field(None, description="The zone of its times that name none. Default: the config's.")
    where: dict[Name, Values] = Field({}, description="Keep only rows with one of these values, by column.")

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.query is None):
            raise ValueError("give exactly one of `path` and `query`")
        return self


class Batches(Source):
    score: Name = Field("score", description="The column of churn probabilities, 0 to 1.")
    listed: Name | None = Field(None, description="A yes/no column: audit this submitted list, not build one.")
    model_version: Name | None = Field(None, description="The column that names the scoring model.")
    features_as_of: Name | None = Field(None, description="A time column that may not pass the cutoff.")
    due_hour: int = Field(12, ge=0, le=24, description="A batch delivered after this local hour on Sunday is late.")


class Features(Section):
    numeric: tuple[Name, ...] = Field((), description="Number columns to check and train on.")
    categorical: tuple[Name, ...] = Field((), description="Category columns to check and train on.")
    calendar: tuple[Name, ...] = Field((), description="Numeric columns to compare with last week, not the reference.")
    ranges: dict[str, tuple[Number, Number]] = Field({}, description="Valid `[low, high]` by numeric column.")

    @property
    def names(self) -> tuple[str, ...]:
        return self.numeric + self.categorical


class CompleteThrough(Section):
    file: Location | None = Field(None, description="A file that holds the last complete day, as an ISO date.")
    encoding: Encoding = Field("utf-8-sig", description="That file's encoding.")
    date: dt.date | None = Field(None, description="That day itself.")
    query: Name | None = Field(None, description="A query that returns that day.")

    @model_validator(mode="before")
    @classmethod
    def _a_table(cls, value: object) -> object:
        if not isinstance(value, dict | cls):
            raise ValueError(
                'write { date = 2026-09-30 }, { file = "complete_through.txt" } or { query = "SELECT ..." }'
            )
        return value

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.file, self.date, self.query].count(None) != 2:
            raise ValueError("give exactly one of `file`, `date` and `query`")
        return self


class Suspended(Section):
    column: Name = Field(description="The label feed's column that marks a row as a suspension.")
    values: tuple[Name, ...] = Field(min_length=1, description="The values of that column which do so.")
    rule: Literal["churn", "not_churn", "exclude"] = Field(description="How a suspended account counts.")


class Labels(Source):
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
    complete_through: CompleteThrough
    suspended: Suspended | None = None


class ContactLog(Source):
    contacted_at: Name = Field("contacted_at", description="The column of contact times.")


class Contact(Section):
    cap: Count = Field(200, description="The most customers on a list, holdouts included.")
    threshold: Share = Field(description="The lowest score that may be listed.")
    cooldown_days: Days = Field(28, description="Days before a customer on a released list may be listed again.")
    holdout_share: Share = Field(0.2, lt=1, description="The share of customers who are listed but never contacted.")
    salt: str = Field("churnwatch", description="Varies which customers are holdouts.")


class Models(Section):
    approval: Literal["person", "automatic"] = Field(
        "person", description="Who approves a new version. Automatic: it is approved if its first batch passes."
    )


class Economics(Section):
    cost: Number = Field(ge=0, description="The cost of one contact.")
    save_rate: Share = Field(description="The assumed share of contacted churners who stay.")
    value: Number = Field(ge=0, description="The value of one saved customer.")

    @property
    def churner_worth(self) -> float:
        """What contacting a certain churner is expected to bring in, before its cost."""
        return self.save_rate * self.value

    @property
    def break_even(self) -> float:
        """The precision at which contact neither gains nor loses; 1 when no list can gain."""
        return self.cost / self.churner_worth if self.churner_worth > self.cost else 1.0

    def gain(self, contacts: float, churners: float) -> float:
        """Expected gain over contacting nobody."""
        return self.churner_worth * churners - self.cost * contacts

    def net_gain(self, churn_prevented: float) -> float:
        """The gain of one contact that lowers the chance of churn by this much, whatever `save_rate` assumes."""
        return churn_prevented * self.value - self.cost


class Acceptance(Section):
    precision: Share | None = Field(None, description="The floor on list precision. Default: break-even.")
    recall: Share | None = Field(None, description="The floor on recall. Default: half the reference weeks' recall.")
    roc_auc_margin: Share = Field(0.04, description="The least half-width of the ROC-AUC reference band.")
    calibration: Number = Field(1.3, gt=1, description="Observed / expected may be off by this factor either way.")
    slice_gap: Share = Field(0.05, description="The least gap between predicted and observed that matters in a slice.")
    pooled_batches: Count = Field(4, le=26, description="Matured batches in each verdict.")
    unknown_batches: Count = Field(4, description="Unknown precision verdicts in a row that raise an alert.")


class Quality(Section):
    max_missing: Share = Field(0.9, description="A feature with a larger blank share pauses.")
    sparse: tuple[Name, ...] = Field((), description="Features that `max_missing` does not apply to.")
    missing_rise: Share = Field(0.15, description="A larger rise of the blank share over the reference pauses.")
    max_invalid: Share = Field(0.001, description="A larger share of invalid values in a feature pauses.")
    row_change: Share = Field(0.4, lt=1, description="A larger fall in rows, or the inverse rise, pauses.")


class Drift(Section):
    psi: Number = Field(0.1, gt=0, description="The PSI that matters, before the allowance for noise.")
    min_rows: Count = Field(100, description="With fewer rows, drift is unknown.")
    new_category_share: Share = Field(0.05, description="New categories in a larger share of rows ask for a review.")


class Scorecard(Section):
    slices: tuple[Name, ...] = Field((), description="Features whose groups get predicted against observed.")
    cuts: dict[str, tuple[Number, ...]] = Field({}, description="The group boundaries of each numeric slice.")
    baseline: Name | None = Field(None, description="A numeric feature to rank by, as a rival to the model.")
    baseline_first: Literal["highest", "lowest"] = Field("highest", description="Which end of it is contacted.")


class Challenger(Section):
    name: Name = Field(description="The name in results.")
    model: Name | None = Field(None, description="`logistic`, `boosting` or a scikit-learn `module:factory`.")
    drop: tuple[Name, ...] = Field((), description="Features that it trains without.")
    column: Name | None = Field(None, description="A shadow score column of the batches, in place of `model`.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.model is None) == (self.column is None) or (self.column and self.drop):
            raise ValueError("give either `model` (with `drop` if you wish) or `column`")
        return self


class Compare(Section):
    challengers: tuple[Name | Challenger, ...] = Field(
        ("logistic", "boosting"), min_length=1, description="Model names, or tables with the keys below."
    )
    folds: Count = Field(6, description="Test Sundays in a comparison.")
    train_weeks: Count | None = Field(None, description="A rolling window of this many batches. Default: expanding.")
    primary_metric: Literal["average_precision", "roc_auc", "brier", "precision", "gain"] = Field(
        "average_precision", description="The metric that decides the verdict."
    )
    seeds: tuple[Annotated[int, Field(ge=0)], ...] = Field((0,), min_length=1, description="Training seeds.")
    resamples: int = Field(
        2000, strict=True, ge=100, le=100_000, description="Customer resamples behind each interval."
    )
    dask_scheduler: Name | None = Field(None, description="A Dask scheduler address for the flow's folds.")

    @property
    def entries(self) -> tuple[Challenger, ...]:
        return tuple(Challenger(name=c, model=c) if isinstance(c, str) else c for c in self.challengers)

    @property
    def shadow_columns(self) -> tuple[str, ...]:
        return tuple(c.column for c in self.entries if c.column)


class Notify(Section):
    urls_env: Variable = Field("CHURNWATCH_NOTIFY_URLS", description="The variable with Apprise URLs, space-separated.")
    heartbeat_env: Variable = Field(
        "CHURNWATCH_HEARTBEAT_URL", description="The variable with a URL to call after a run."
    )
    reminder_hours: Count = Field(24, description="Hours between reminders while an incident holds contact.")
    pause_deployments: tuple[Name, ...] = Field(
        (), description="Prefect `flow/deployment` names to pause with contact."
    )


class Reports(Section):
    url: Name | None = Field(None, description="Where readers reach the reports folder, for links in messages.")
    mask_ids: bool = Field(True, description="Mask the customer ids of error samples.")


class Config(Section):
    name: Name | None = Field(None, description="The programme's name, which its store records. Default: the file's.")
    owner: Name = Field(description="Who is responsible for incidents.")
    timezone: Zone = Field(description="The IANA zone of Sundays and local times.")
    state_dir: Location = Field("state", description="The folder of the ledger, frozen batches and reports.")
    retention_days: Days | None = Field(None, description="`prune` drops customer rows older than this.")
    batches: Batches
    features: Features = Field(default_factory=Features)
    labels: Labels
    contact: Contact
    contact_log: ContactLog | None = None
    economics: Economics
    models: Models = Field(default_factory=Models)
    acceptance: Acceptance = Field(default_factory=Acceptance)
    triggers: dict[str, Literal["pause", "review", "off"]] = {}  # each key is declared by its trigger
    quality: Quality = Field(default_factory=Quality)
    drift: Drift = Field(default_factory=Drift)
    scorecard: Scorecard = Field(default_factory=Scorecard)
    compare: Compare = Field(default_factory=Compare)
    notify: Notify = Field(default_factory=Notify)
    reports: Reports = Field(default_factory=Reports)
    _file: Path = PrivateAttr(Path("churnwatch.toml"))

    @property
    def file(self) -> Path:
        return self._file

    @property
    def programme_name(self) -> str:
        """`name`, or else the config file's name without its ending."""
        return self.name or self._file.stem

    def located(self, file: Path) -> Self:
        """This config as read from `file`, which its paths are relative to."""
        copy = self.model_copy()
        copy._file = file
        return copy

    def resolve(self, path: str) -> Path:
        return self._file.parent / expand_home(path)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def schedule(self) -> Schedule:
        """When its batches are due."""
        return Schedule(self.zone)

    @property
    def precision_floor(self) -> float:
        return self.economics.break_even if self.acceptance.precision is None else self.acceptance.precision

    @property
    def policy(self) -> dict[str, Any]:
        """Every value that bears on a decision. Where files lie and how far the labels reach do not."""
        where = {"path", "query", "url_env"}
        return self.model_dump(
            mode="json",
            exclude={
                "name": True,
                "state_dir": True,
                "batches": where,
                "contact_log": where,
                "labels": where | {"complete_through"},
                "compare": {"dask_scheduler"},
            },
        )

    @property
    def digest(self) -> str:
        return digest(self.policy)
