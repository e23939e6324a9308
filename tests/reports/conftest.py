import shutil
from types import SimpleNamespace

import pytest

from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.analyses.effect import effect
from evalcore.jobs.analyses.replay import replay
from evalcore.jobs.analyses.threshold import threshold
from evalcore.jobs.contact import decisions
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report import report
from tests.reports.pages import MARKUP, folder_of
from tests.support.team import Team

PLANS = {"basic": "基础套餐", "plus": MARKUP, "premium": "$x^2$ " + "very_long_" * 12}


class AwkwardTeam(Team):
    def frame(self):
        frame = super().frame()
        return frame.assign(plan=frame["plan"].map(PLANS))


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Every kind of page, for a team with awkward labels: once while paused, and at the end under an override."""
    root = tmp_path_factory.mktemp("site")
    team = AwkwardTeam(root / "team", customers=4000, save_rate=0.3)
    team.add('[compare]\nchallengers = ["logistic", "tests.reports.pages:failing_model"]\nfolds = 2\nresamples = 100')
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evalcore.jobs.publish.after_commit.render_pages", lambda *_: None)
        patch.setattr("evalcore.jobs.publish.after_commit.render_drilldowns", lambda *_: None)
        first = team.sunday
        team.run_weeks(9)
        team.pass_week()  # a missed Sunday
        team.run_weeks(2)
        frame = team.deliver(fault="blank_column")
        team.check()
        report(team.programme, team.at(hour=7))
        shutil.copytree(folder_of(team), root / "paused")

        frame.loc[::3, "region"] = "<img src=x onerror=alert(1)>"
        frame.loc[1::3, "plan"] = MARKUP
        frame.loc[5, "monthly_fee"] = 1e15
        team.deliver(frame, fault="price_rise")
        team.check(hour=8)
        config, now = team.config, team.at(hour=9)
        decisions.resume(Programme(config), now, 1, by="ana", cause="The login export ran empty", fix="Ran it again")
        decisions.pause(Programme(config), team.at(hour=10), by="bo", reason=f"The offer says {MARKUP}")
        now = team.at(hour=11)
        decisions.override(Programme(config), now, 2, by="李娜", reason="The wording is fixed", days=2)
        (
            threshold(Programme(config), now),
            effect(Programme(config), now),
            replay(Programme(config), now, first, team.sunday),
            compare(Programme(config), now),
        )
        report(Programme(config), now)
    return SimpleNamespace(team=team, paused=root / "paused", folder=folder_of(team), first=first)
