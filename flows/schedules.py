"""When each flow runs, in the config's zone. `serve` and prefect.yaml both take it from here."""

from evalcore.config.file import load_config
from evalcore.rules.schedule import Schedule

SUNDAY_CHECK = "sunday-check"
DAILY_EVALUATION = "daily-evaluation"
MONTHLY_COMPARISON = "monthly-comparison"
MANUAL_BACKFILL = "manual-backfill"

FIRST_TRY, LAST_TRY = 6, 23  # the local hours of a batch date between which the batch is looked for

FLOWS = (SUNDAY_CHECK, DAILY_EVALUATION, MONTHLY_COMPARISON, MANUAL_BACKFILL)


def crons_of(schedule: Schedule) -> dict[str, str | None]:
    """Each flow's cron line. The check runs on the batch dates, whichever days those are.

    All come after 04:00, by when clocks have changed. The evaluation is first, so its verdict precedes a release.
    """
    batch_dates = {"day": "* * *", "week": f"* * {schedule.on % 7}", "month": f"{schedule.on} * *"}
    return {
        SUNDAY_CHECK: f"0 {FIRST_TRY}-{LAST_TRY} {batch_dates[schedule.every]}",
        DAILY_EVALUATION: "0 5 * * *",
        MONTHLY_COMPARISON: "30 7 1 * *",
        MANUAL_BACKFILL: None,
    }


def deployment_values(config: str | None = None) -> dict[str, str]:
    """The step that fills in prefect.yaml, from the config that the commands would use."""
    settings = load_config(config)
    crons = {flow.replace("-", "_"): cron for flow, cron in crons_of(settings.schedule).items() if cron}
    return {"config": str(settings.file), "timezone": settings.timezone, **crons}
