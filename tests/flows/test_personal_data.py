"""No id or contact column reaches Prefect's records, a log or a message, even where the inputs are at fault."""

import logging

import pytest
from evalcore.flows.weekly import daily_evaluation, sunday_check

from tests.flows.test_weekly import of_run, run
from tests.support.receivers import Webhook, eventually

pytestmark = pytest.mark.usefixtures("prefect_api", "no_pages")


def test_flows_keep_ids_and_contact_columns_out_of_every_record(team, prefect_api, monkeypatch, caplog):
    team.edit("cap = 200", 'cap = 200\ncolumns = ["email"]\nexclude = { column = "dnc", path = "optouts.csv" }')
    team.pass_week()  # so that there is a label feed
    frame = team.frame()
    frame = frame.assign(email=[f"person{row}@private.example" for row in range(len(frame))], dnc="no")
    opt_outs = team.folder / "optouts.csv"
    opt_outs.write_text(f"customer_id\n{frame['customer_id'].iloc[0]}\n")
    with Webhook().up() as hook, caplog.at_level(logging.INFO):
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", hook.url)
        team.deliver(frame)
        states = [run(sunday_check, team, team.at())]
        assert team.gate().rows[0]["email"].endswith("@private.example")

        opt_outs.write_text(f"{frame['customer_id'].iloc[0]},{frame['email'].iloc[0]}\n")  # it has lost its header
        states.append(run(daily_evaluation, team, team.at(1)))
        team.pass_week()
        shifted = dict.fromkeys(["dnc", "plan", "complaints", "model_version"], frame["email"])
        team.deliver(frame.assign(**shifted))
        states.append(run(sunday_check, team, team.at()))
    assert all(state.is_completed() for state in states) and not team.gate().open

    records = [caplog.text, hook.received]
    for state in states:
        eventually(lambda state=state: "Finished in state" in str(of_run(prefect_api, "logs", state)))
        records += [of_run(prefect_api, kind, state) for kind in ("logs", "task_runs", "flow_runs", "artifacts")]
    text = str(records)
    assert "read-opt-outs" in text and hook.received
    assert "private.example" not in text
    assert not [customer for customer in frame["customer_id"] if customer in text]
