"""What a person does after a win, and whether a stored comparison still speaks of the model in use."""

import re
from datetime import date

from evalcore.config.schema import Config
from evalcore.rules.models.approvals import current_version, withdrawn_versions
from evalcore.rules.records.checks import UNVERSIONED
from evalcore.rules.records.comparisons import Comparison, Promotion, Step
from evalcore.rules.records.facts import Command, Fact, fact
from evalcore.rules.records.history import CheckHistory


def model_name(challenger: str, newest_batch: date) -> str:
    """A name for a model that is safe as a version, a file's name and a command's argument."""
    plain = re.sub(r"\W+", "-", challenger).strip("-") or "challenger"
    return f"{plain}-{newest_batch}"


def promotion_of(challenger: str, newest_batch: date, threshold: float | None, config: Config) -> Promotion:
    """How to put a challenger to use under this config."""
    return Promotion(model_name(challenger, newest_batch), threshold, version_column=config.batches.model_version)


def outlook(comparison_id: int, result: Comparison, history: CheckHistory) -> tuple[Fact | None, tuple[Step, ...]]:
    """What has since become of the champion, if anything, and what to do next.

    A win over a model that is no longer in use is no reason to promote, unless every version is soon replaced.
    """
    since = _champion_since(result, history)
    routine = any(note.code == "compare.retrained" for note in result.notes)
    if since is None or (routine and since.code == "champion.replaced"):
        return since, _after_a_win(comparison_id, result)
    if since.code == "champion.succeeded":
        return since, ()
    return since, (Step(fact("step.compare_current"), Command("compare")),)


def _after_a_win(comparison_id: int, result: Comparison) -> tuple[Step, ...]:
    """The steps from a win to the winner's first list. Empty if there is no winner."""
    if result.winner is None:
        return ()
    promotion = result.promotion
    if promotion is None:
        return (Step(fact("step.compare_again"), Command("compare")),)
    winner = result.challengers[result.winner]
    if winner.kind == "shadow":
        return approval_steps(promotion, fact("step.log_shadow", model=winner.description))
    file = f"{promotion.name}.skops"
    export = Step(fact("step.export"), Command("compare", ("--id", str(comparison_id), "--export", file)))
    return (export, *approval_steps(promotion, fact("step.deploy", file=file)))


def approval_steps(promotion: Promotion, deploy: Fact) -> tuple[Step, ...]:
    """The steps once a model is in the user's hands. `deploy` says how their pipeline starts to score with it."""
    if promotion.threshold is None:
        return (Step(fact("step.no_threshold")),)
    if promotion.version_column:
        version = promotion.name
        naming = fact("step.name_version", version=version, column=promotion.version_column)
    else:
        version, naming = UNVERSIONED, fact("step.no_version")
    approve = Command("approve", (version, "--threshold", repr(promotion.threshold)), asks=("by",))
    return (
        Step(fact("step.score", deploy=deploy, naming=naming)),
        Step(fact("step.approve"), approve),
        Step(fact("step.check"), Command("check")),
    )


def _champion_since(result: Comparison, history: CheckHistory) -> Fact | None:
    """What has become of a comparison's champion. None while it is still the model in use."""
    current = current_version(history)
    if result.champion is None or result.version == current:
        return None
    if result.promotion and result.promotion.name == current:
        return fact("champion.succeeded", champion=result.version, current=current)
    if result.version in withdrawn_versions(history):
        return fact("champion.rolled_back", champion=result.version, current=current)
    return fact("champion.replaced", champion=result.version, current=current)
