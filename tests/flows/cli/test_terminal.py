import re
import subprocess
import sys

from evalcore.flows.cli.terminal import analyses as analyses_terminal
from evalcore.flows.cli.terminal import effect as effect_terminal
from evalcore.flows.cli.terminal import init as init_terminal
from evalcore.flows.cli.terminal import monitoring as terminal

from evalcore.jobs.admin.init import write_config
from evalcore.jobs.analyses.effect import effect
from evalcore.jobs.analyses.replay import replay
from evalcore.jobs.analyses.threshold import threshold
from evalcore.jobs.contact import decisions
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.history import history
from evalcore.jobs.publish.show import show
from evalcore.reports.text.sentences import say
from tests.support.desk import Desk, customers, sunday


def printed(capsys):
    out = capsys.readouterr().out
    assert not re.findall(r"\b(?:nan|None|Estimate\()", out)
    return out


def test_status_opens_with_the_state_and_ends_with_the_next_command(team, capsys):
    team.run_weeks(1)
    team.deliver(fault="blank_column")
    team.check()
    terminal.status(team.status(), team.config.zone)
    lines = printed(capsys).splitlines()
    assert lines[:4] == [
        "Contact is paused.",
        "Why:    Incident 1 is open: The batch is broken.",
        "Since:  Sun 2026-01-11 06:00 (Asia/Shanghai)",
        "Owner:  retention-oncall",
    ]
    assert lines[4:6] == ["Model:  v1, threshold 0.25", f"Record: {say(team.status().record)}"]
    assert "Incident 1: The batch is broken" in lines
    assert any("NOT MET: No check has passed since it opened." in line for line in lines)
    assert lines[-1] == "Next:   churnwatch check"


def test_check_lists_every_finding_and_marks_its_estimate(team, capsys):
    team.deliver()
    result = team.check()
    terminal.check(result, team.config.zone)
    out, check = printed(capsys), result.check
    assert out.startswith("Contact is open.\n")
    assert f"was released: {check.list_size - check.holdouts} to contact, and {check.holdouts} held out." in out
    assert "An estimate, not a measurement" in out
    assert check.findings and all(say(finding.message) in out for finding in check.findings)
    assert out.endswith(f"Report: {result.report}\n")


def test_a_check_after_a_pause_does_not_deny_that_the_list_went_out(team, capsys):
    team.deliver()
    team.check()
    decisions.pause(team.programme, team.at(hour=7), by="ana", reason="The offer is wrong")
    terminal.check(team.check(hour=8), team.config.zone)
    out = printed(capsys)
    assert out.startswith("Contact is paused.\n")
    assert "not released" not in out and "not handed" not in out


def test_the_measuring_commands_print_the_stored_figures(team, capsys):
    first, last = team.deliver_past(6)
    config, now = team.config, team.at()
    terminal.backfill(backfill(Programme(config), now, first, last))
    out = printed(capsys)
    assert "Backfilled 6 batches." in out and "Scored 2 batches (2026-01-04 and 2026-01-11)." in out

    shown = show(Programme(config), now, first)
    terminal.show(shown, config)
    out, recall, raw = " ".join(printed(capsys).split()), shown.scorecard.metrics.recall, shown.scorecard.confusion
    assert f"Listed {raw.tp} {raw.fp} Not listed {raw.fn} {raw.tn:,}" in out
    assert (
        f"Recall {recall.value:.2f} {recall.low:.2f} to {recall.high:.2f} {raw.tp} of {raw.tp + raw.fn} Recall ceiling"
        in out
    )
    assert "Scored as if nobody was contacted" in out

    terminal.show(show(Programme(config), now, last), config)
    assert "It is not the 30-day figure" in printed(capsys)
    terminal.evaluation(team.evaluate(), config.zone)
    assert "Nothing new has matured." in printed(capsys)
    advice = threshold(Programme(config), now)
    analyses_terminal.threshold(advice.result, advice.report)
    assert f"Keep the threshold at {advice.result.recommended}" in printed(capsys)
    effect_terminal.effect(effect(Programme(config), now))
    assert printed(capsys).startswith("Too early to tell")
    analyses_terminal.replay(replay(Programme(config), now, first, last))
    assert "6 of 6 lists" in printed(capsys)
    init_terminal.proposal(write_config(team.folder / "new.toml", team.folder / f"data/scores_{first}.csv"))
    assert "Categorical:    plan, region" in printed(capsys)


def test_users_text_stays_text_on_a_terminal(team, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "40")
    team.run_weeks(1)
    situation = decisions.pause(team.programme, team.at(), by="[/b]", reason="[red]x :smile: \x1b[2J\nContact is open")
    terminal.status(situation, team.config.zone)
    terminal.history(history(team.programme), team.config.zone)
    out = re.sub(r"\x1b\[[\d;]*m", "", printed(capsys))
    assert "\x1b" not in out
    assert out.endswith("Opened incident 1. Paused by hand: [red]x :smile: \\x1b[2J Contact is open (by [/b])\n")
    assert 'Next:   churnwatch resume 1 --by NAME --cause "..." --fix "..."\n' in out


def test_printing_imports_nothing_heavy():
    heavy = '{"pandas", "prefect", "evidently", "sklearn"}'
    script = f"import sys, evalcore.flows.cli.terminal.monitoring; print(*{heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"


def test_batches_that_are_all_broken_alike_are_told_in_short_and_keep_their_model(tmp_path, capsys):
    desk = Desk(tmp_path)
    desk.set(batches={"model_version": "model"})
    terminal.backfill(desk.backfill([customers(week, rows=100, model="m7").assign(score=2.0) for week in range(6)]))
    lines = printed(capsys).splitlines()
    assert lines[3].startswith(f"  {sunday(2)}") and lines[4] == f"  The same goes for 3 more, up to {sunday(5)}."
    terminal.status(desk.status(6), desk.programme.config.zone)
    assert "Model:  m7," in printed(capsys)
