"""What each kind of page says, on a simulated programme that began on 2026-01-04."""

import re

import pandas as pd

from evalcore.rules.triggers.catalogue import BY_CODE
from tests.reports.pages import MARKUP, Page, assert_sound, own_pages


def text(folder, name):
    return Page(next(folder.glob(name))).text


def test_every_page_is_small_and_whole(site):
    assert_sound(site.paused)
    assert_sound(site.folder)


def test_the_index_and_the_incident_give_the_state_in_the_configs_zone(site):
    for name in ("index.html", "incident-1.html"):
        said = text(site.paused, name)
        assert "Contact is paused" in said
        assert "login_days is blank in 100% of rows" in said
        assert "Next command churnwatch check Since Sun 2026-03-29 06:00 Owner retention-oncall" in said
        assert "Page made Sun 2026-03-29 07:00 Asia/Shanghai time" in said


def test_the_index_gives_one_precision_and_no_rules_code(site):
    said = text(site.folder, "index.html")
    assert len(re.findall(r"[Pp]recision[^.]* is \d\.\d\d", said.partition("Every batch")[0])) == 1
    for name in ("index.html", "replay.html", "drift-*.html"):
        assert [code for code in BY_CODE if "_" in code and code in text(site.folder, name)] == []


def test_no_other_page_claims_to_know_todays_state(site):
    for path in own_pages(site.folder):
        claims = bool(re.search("Contact is (open|paused|closed)", Page(path).text))
        assert claims == path.name.startswith(("index", "incident")), path.name


def test_an_override_shows_on_every_page(site):
    for path in site.folder.glob("*.html"):
        assert "李娜 overrode incident 2 until Tue 2026-03-31 11:00" in path.read_text("utf-8"), path.name


def test_the_strip_tells_every_sunday_and_links_the_stored_ones(site):
    index = Page(site.paused / "index.html")
    march = "29 Paused labels due 28 Apr incident 22 Released labels due 21 Apr 15 Released labels due 14 Apr 8 Missed"
    assert f"March 2026 {march} 1 Released labels due 31 Mar February 2026 22 Released matured" in index.text
    assert len({link for link in index.links if link.startswith("batch-")}) == 12


def test_a_data_incident_blames_the_data_and_says_what_resuming_lacks(site):
    said, check = text(site.paused, "incident-1.html"), site.team.history().checks[-2]
    assert "The cause looks like the data" in said
    assert "Ruled out The label feed" in said
    assert "Blanks in login_days On 2026-03-29 it is blank in 100.0% of rows" in said
    assert "Not met A passing check" in said
    assert f"Contacts held back {check.list_size - check.holdouts} on 1 list not released" in said


def test_a_closed_incident_keeps_its_evidence_after_the_batch_is_replaced(site):
    said = text(site.folder, "incident-1.html")
    assert "ana closed this incident on Sun 2026-03-29 09:00" in said
    assert "Cause The login export ran empty" in said
    assert "it is blank in 100.0% of rows" in said


def test_a_mature_batch_shows_the_stored_figures_with_their_raw_counts(site):
    history = site.team.history()
    check = history.batches[site.first]
    card, said = history.scorecards[check.id], text(site.folder, f"batch-{site.first}.html")
    found, raw = card.metrics.precision, card.confusion
    assert f"{found.value:.2f} {found.low:.2f} to {found.high:.2f} {found.numerator} of {found.denominator}" in said
    assert f"Listed {raw.tp} caught (TP) weighted {card.weighted_confusion.tp:.0f} {raw.fp} false alarms" in said
    assert f"ceiling {card.metrics.recall_ceiling.value:.2f}" in said
    assert "expected, not observed. They assume that a contact costs 10, 25% of contacted churners stay" in said
    assert check.data_digest in said and card.outcomes_digest in said
    assert "2026-01-04 to 2026-02-02, both days included" in said


def test_a_waiting_batch_marks_its_estimate_and_its_early_figure(site):
    said = text(site.folder, "batch-2026-03-15.html")
    assert "The due date of its 30-day labels is 2026-04-14" in said
    assert "An estimate, not a measurement" in said
    assert "from the first 7 days only" in said and "It is not the 30-day figure" in said
    assert "Confusion matrix" not in said


def test_columns_stand_in_order_of_concern(site):
    table = text(site.paused, "batch-2026-03-29.html").partition("Columns, by concern")[2]
    assert re.findall(r"(\w+) (Failing|Needs a look|Fine)", table)[0] == ("login_days", "Failing")
    table = text(site.folder, "batch-2026-03-29.html").partition("Columns, by concern")[2]
    concerns = [concern for _, concern in re.findall(r"(\w+) (Failing|Needs a look|Fine)", table)]
    assert concerns == ["Needs a look"] * 3 + ["Fine"] * 6


def test_no_page_holds_a_customer_id(site):
    ids = set(pd.read_csv(site.team.folder / f"data/scores_{site.first}.csv", dtype=str)["customer_id"])
    for path in site.folder.glob("*.html"):
        assert not ids & set(re.findall(r"[\w-]+", path.read_text("utf-8"))), path.name
    assert text(site.folder, f"batch-{site.first}.html").count("•••") == 20


def test_markup_in_a_category_or_a_reason_is_text(site):
    assert MARKUP in text(site.folder, f"batch-{site.first}.html")
    assert MARKUP in text(site.folder, "incident-2.html")
    assert not [path.name for path in site.folder.glob("*.html") if MARKUP in path.read_text("utf-8")]


def test_the_comparison_shows_its_verdict_its_purge_and_its_differences(site):
    said = text(site.folder, "comparison-*.html")
    assert "leaves out 4 whose 30-day labels were still to come" in said
    assert re.search(r"Average precision, which decides logistic [+−]0\.\d+ \([+−]0\.\d+ to [+−]0\.\d+\)", said)
    assert "v1 (champion)" in said and "Exact McNemar" in said
    assert re.search("Failed .*failing_model", said)


def test_the_runbook_has_an_anchor_for_every_rule(site):
    assert Page(site.folder / "runbook.html").ids == list(BY_CODE)
