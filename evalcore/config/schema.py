"""The typed, frozen policy and its digest. Each key's description is its entry in the reference."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    PrivateAttr,
    model_validator,
)

from evalcore.config.contact import Contact
from evalcore.config.economics import EconomicsSection
from evalcore.config.section import Section
from evalcore.config.sources import Batches, ContactLog, Labels
from evalcore.config.timetable import Timetable
from evalcore.config.values import (
    Count,
    Days,
    Location,
    Name,
    Number,
    Share,
    Variable,
    Zone,
    expand_home,
)
from evalcore.digest import digest
from evalcore.rules.schedule import Schedule, Weekday


class Features(Section):
    """The config's `[features]`: the batch's columns that are checked and trained on."""

    numeric: tuple[Name, ...] = Field((), description="Number columns to check and train on.")
    categorical: tuple[Name, ...] = Field((), description="Category columns to check and train on.")
    calendar: tuple[Name, ...] = Field(
        (), description="Numeric columns to compare with the batch before, not the reference."
    )
    ranges: dict[str, tuple[Number, Number]] = Field({}, description="Valid `[low, high]` by numeric column.")

    @property
    def names(self) -> tuple[str, ...]:
        """Every feature, the numeric ones first."""
        return self.numeric + self.categorical


class Models(Section):
    """The config's `[models]`: how a new model version comes into use."""

    approval: Literal["person", "automatic"] = Field(
        "person", description="Who approves a new version. Automatic: it is approved if its first batch passes."
    )


class Acceptance(Section):
    """The config's `[acceptance]`: the limits that matured lists are judged by."""

    precision: Share | None = Field(None, description="The floor on list precision. Default: break-even.")
    recall: Share | None = Field(None, description="The floor on recall. Default: half the reference batches' recall.")
    roc_auc_margin: Share = Field(0.04, description="The least half-width of the ROC-AUC reference band.")
    calibration: Number = Field(1.3, gt=1, description="Observed / expected may be off by this factor either way.")
    slice_gap: Share = Field(0.05, description="The least gap between predicted and observed that matters in a slice.")
    pooled_batches: Count = Field(
        4, le=26, description="Weeks of matured batches in each verdict. Of monthly batches, at most two."
    )
    unknown_batches: Count = Field(
        4, description="Unknown precision verdicts in a row that raise an alert. There is at most one a week."
    )


class Quality(Section):
    """The config's `[quality]`: when a batch counts as broken."""

    max_missing: Share = Field(0.9, description="A feature with a larger blank share pauses.")
    sparse: tuple[Name, ...] = Field((), description="Features that `max_missing` does not apply to.")
    missing_rise: Share = Field(0.15, description="A larger rise of the blank share over the reference pauses.")
    max_invalid: Share = Field(0.001, description="A larger share of invalid values in a feature pauses.")
    row_change: Share = Field(0.4, lt=1, description="A larger fall in rows, or the inverse rise, pauses.")


class Drift(Section):
    """The config's `[drift]`: how far a column may move before somebody is asked to look."""

    psi: Number = Field(0.1, gt=0, description="The PSI that matters, before the allowance for noise.")
    min_rows: Count = Field(100, description="With fewer rows, drift is unknown.")
    new_category_share: Share = Field(0.05, description="New categories in a larger share of rows ask for a review.")


class Scorecard(Section):
    """The config's `[scorecard]`: the groups and the rival that a matured batch is measured by."""

    slices: tuple[Name, ...] = Field((), description="Features whose groups get predicted against observed.")
    cuts: dict[str, tuple[Number, ...]] = Field({}, description="The group boundaries of each numeric slice.")
    baseline: Name | None = Field(None, description="A numeric feature to rank by, as a rival to the model.")
    baseline_first: Literal["highest", "lowest"] = Field("highest", description="Which end of it is contacted.")


class Challenger(Section):
    """One rival of the champion: a model to train, or a column of scores."""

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
    """The config's `[compare]`: the walk-forward comparison."""

    challengers: tuple[Name | Challenger, ...] = Field(
        ("logistic", "boosting"), min_length=1, description="Model names, or tables with the keys below."
    )
    folds: Count = Field(6, description="Test batches in a comparison.")
    train_weeks: Count | None = Field(
        None, description="Train on this many batches, a week or more apart. Default: all."
    )
    primary_metric: Literal["average_precision", "roc_auc", "brier", "precision", "gain"] = Field(
        "average_precision", description="The metric that decides the verdict."
    )
    seeds: tuple[Annotated[int, Field(ge=0)], ...] = Field((0,), min_length=1, description="Training seeds.")
    resamples: int = Field(
        2000, strict=True, ge=100, le=100_000, description="Customer resamples behind each interval."
    )
    known_in_advance: tuple[Name, ...] = Field(
        (),
        description="Features or shadow columns that truly foretell churn, such as a notice given. They are no leak.",
    )
    dask_scheduler: Name | None = Field(
        None, description="A Dask scheduler address, for the comparison and backfill flows."
    )

    @property
    def entries(self) -> tuple[Challenger, ...]:
        """The challengers, with each bare name as a table."""
        return tuple(Challenger(name=c, model=c) if isinstance(c, str) else c for c in self.challengers)

    @property
    def shadow_columns(self) -> tuple[str, ...]:
        """The batch columns that hold challengers' scores."""
        return tuple(c.column for c in self.entries if c.column)


class Notify(Section):
    """The config's `[notify]`: who is told, and what pauses with contact. URLs stay in the environment."""

    urls_env: Variable = Field("CHURNWATCH_NOTIFY_URLS", description="The variable with Apprise URLs, space-separated.")
    heartbeat_env: Variable = Field(
        "CHURNWATCH_HEARTBEAT_URL", description="The variable with a URL to call after a run."
    )
    reminder_hours: Count = Field(24, description="Hours between reminders while an incident holds contact.")
    summary_on: Weekday | None = Field(
        None, description="The weekday on which the summary is sent by itself. Default: never."
    )
    summary_urls_env: Variable = Field(
        "CHURNWATCH_SUMMARY_URLS",
        description="The variable with the summary's Apprise URLs. If it is empty, those of `urls_env` serve. "
        "Paging services get none.",
    )
    pause_deployments: tuple[Name, ...] = Field(
        (), description="Prefect `flow/deployment` names to pause with contact."
    )


class Reports(Section):
    """The config's `[reports]`: where the pages are read, and what they hide."""

    url: Name | None = Field(
        None, description="Where readers reach the pages, such as the console, for links in messages."
    )
    mask_ids: bool = Field(True, description="Mask the customer ids of error samples.")


class Config(Section):
    """One programme's whole config. `file.load_config` reads and checks it."""

    name: Name | None = Field(None, description="The programme's name, which its store records. Default: the file's.")
    owner: Name = Field(description="Who is responsible for incidents.")
    timezone: Zone = Field(description="The IANA zone of batch dates and local times.")
    state_dir: Location = Field("state", description="The folder of the ledger, frozen batches and reports.")
    retention_days: Days | None = Field(None, description="`prune` drops customer rows older than this.")
    timetable: Timetable = Field(default_factory=Timetable, alias="schedule")
    batches: Batches
    features: Features = Field(default_factory=Features)
    labels: Labels
    contact: Contact
    contact_log: ContactLog | None = None
    economics: EconomicsSection
    models: Models = Field(default_factory=Models)
    acceptance: Acceptance = Field(default_factory=Acceptance)
    triggers: dict[str, Literal["pause", "review", "off"]] = Field({})  # each key is declared by its trigger
    quality: Quality = Field(default_factory=Quality)
    drift: Drift = Field(default_factory=Drift)
    scorecard: Scorecard = Field(default_factory=Scorecard)
    compare: Compare = Field(default_factory=Compare)
    notify: Notify = Field(default_factory=Notify)
    reports: Reports = Field(default_factory=Reports)
    _file: Path = PrivateAttr(Path("churnwatch.toml"))

    @property
    def file(self) -> Path:
        """Where it was read from."""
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
        """A path of the config, which may start with `~` or be relative to the config's folder."""
        return self._file.parent / expand_home(path)

    @property
    def zone(self) -> ZoneInfo:
        """The zone of its batch dates and local times."""
        return ZoneInfo(self.timezone)

    @property
    def schedule(self) -> Schedule:
        """When its batches are due."""
        return self.timetable.in_zone(self.zone)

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
                "contact": {"exclude": where},
                "contact_log": where,
                "labels": where | {"complete_through"},
                "compare": {"dask_scheduler"},
            },
        )

    @property
    def digest(self) -> str:
        """Names its `policy` in the records that were made under it."""
        return digest(self.policy)
