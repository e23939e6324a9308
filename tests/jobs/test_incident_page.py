"""The page of a performance incident, from a real store."""

from evalcore.jobs.publish.report import report
from evalcore.rules.records.journal import Incident
from tests.reports.pages import assert_sound, folder_of, text_of
from tests.support.team import Team


def test_the_page_gives_the_trigger_the_cause_and_the_lists_since_whatever_comes_later(tmp_path, no_pages):
    team = Team(tmp_path, customers=6000)
    team.add("[acceptance]\nprecision = 0.35")
    team.add('[triggers]\nearly_stop = "review"')
    team.run_weeks(5)
    team.base.fidelity = 0.3
    for _ in range(20):
        team.deliver()
        team.check()
        team.pass_week()
        if team.evaluate(hour=5).situation.incidents:
            break
    team.base.fidelity = 1
    team.run_weeks(6)
    report(team.programme, team.at())
    assert_sound(folder_of(team))
    said, reading = text_of(team, "incident-1.html"), team.history().entries(Incident)[0].readings[-1]
    assert f"The trigger: pooled precision {reading.estimate.value:.2f}" in said
    assert "The cause looks like the model" in said and "on 6 lists not released" in said
