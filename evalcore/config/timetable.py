"""The config's `[schedule]`: how often batches come, and on which day."""

from typing import Self
from zoneinfo import ZoneInfo

from pydantic import Field, StrictInt, field_validator, model_validator

from evalcore.config.section import Section
from evalcore.rules.schedule import WEEKDAYS, Period, Schedule

_LAST_DAY_OF_EVERY_MONTH = 28


class Timetable(Section):
    """The keys of `[schedule]`. `in_zone` gives the `Schedule` that does the arithmetic."""

    every: Period = Field("week", description="How often a batch is scored. The cap is for one batch.")
    on: StrictInt | str | None = Field(
        None, description='A weekday, by default `"sunday"`. For months, a day from 1 to 28, by default 1.'
    )

    @field_validator("on")
    @classmethod
    def _in_any_case(cls, on: int | str | None) -> int | str | None:
        return on.strip().lower() if isinstance(on, str) else on

    @model_validator(mode="after")
    def _fits_the_period(self) -> Self:
        if self.on is None:
            return self
        if self.every == "day":
            raise ValueError("daily batches have no `on`. Remove it")
        if self.every == "week" and self.on not in WEEKDAYS:
            raise ValueError(f"for weekly batches, `on` is one of: {', '.join(WEEKDAYS)}")
        if self.every == "month" and self.on not in range(1, _LAST_DAY_OF_EVERY_MONTH + 1):
            raise ValueError(f"for monthly batches, `on` is a number from 1 to {_LAST_DAY_OF_EVERY_MONTH}")
        return self

    def in_zone(self, zone: ZoneInfo) -> Schedule:
        """The schedule that it declares."""
        if self.every == "week":
            return Schedule(zone, "week", WEEKDAYS.index(str(self.on or "sunday")) + 1)
        return Schedule(zone, self.every, int(self.on or 1))
