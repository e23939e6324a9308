"""Each decision's options, as a JSON body or a form gives them. They are those of its command."""

from abc import abstractmethod
from datetime import date, datetime

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from pydantic_core import ErrorDetails

from evalcore.config.schema import Config
from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.decisions import Plan


class Options(BaseModel):
    """What every decision takes."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    by: str | None = Field(None, description="Ignored: the token's name is recorded.")
    seen: str | None = Field(
        None, description="The `Churnwatch-Seen` header of /api/status. If the programme has changed since, 409."
    )

    @abstractmethod
    def plan(self, config: Config, now: datetime, by: str) -> Plan:
        """The job's plan for these options."""


class OfIncident(Options):
    """The options of a decision about one incident."""

    incident: int = Field(validation_alias=AliasChoices("incident", "id"), description="As /api/status lists it.")


class Pause(Options):
    """Close contact until somebody resumes it."""

    reason: str = "No reason was given."

    def plan(self, config: Config, now: datetime, by: str) -> Plan:
        return decisions.plan_pause(config, now, by=by, reason=self.reason)


class Resume(OfIncident):
    """Close an incident, if the evidence that it needs is there."""

    cause: str = Field(description="What went wrong.")
    fix: str = Field(description="What was done about it.")
    yes: bool = Field(False, description="Ignored: only a terminal asks.")

    def plan(self, config: Config, now: datetime, by: str) -> Plan:
        return decisions.plan_resume(config, now, self.incident, by=by, cause=self.cause, fix=self.fix)


class Override(OfIncident):
    """Let contact go ahead for a while in spite of an open incident."""

    reason: str
    days: float = Field(7, description="How long it lasts; 0 ends one.")

    def plan(self, config: Config, now: datetime, by: str) -> Plan:
        return decisions.plan_override(now, self.incident, by=by, reason=self.reason, days=self.days)


class Approve(Options):
    """Make a model version the one that may be released."""

    version: str
    threshold: float | None = Field(None, description="Default: its last one, or the config's.")
    reference: list[date] = Field([], description="Batches to pin as its reference.")
    reason: str = ""

    def plan(self, config: Config, now: datetime, by: str) -> Plan:
        return decisions.plan_approval(
            config, now, self.version, by=by, threshold=self.threshold, reference=self.reference, note=self.reason
        )


class Rollback(Options):
    """Return to an earlier model version. Without `to`, each call goes back one more."""

    to: str | None = Field(None, description="Default: the one approved before this.")
    reason: str = ""

    def plan(self, config: Config, now: datetime, by: str) -> Plan:
        return decisions.plan_rollback(config, now, by=by, to=self.to, note=self.reason)


def mistakes(errors: list[ErrorDetails]) -> str:
    """Each wrong option by name. Values are left out, since one may be a token in the wrong place."""
    return " ".join(f"{'.'.join(map(str, error['loc']))}: {error['msg']}." for error in errors)
