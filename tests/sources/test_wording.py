"""A finding and an error say the same about a cell, from one sentence."""

from string import Formatter

import pytest

from evalcore.errors import SourceError
from evalcore.reports.text.sentences import say
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.unreadable import SENTENCES, for_error


@pytest.mark.parametrize("code", SENTENCES)
def test_an_error_words_a_fact_as_a_page_does(code):
    names = [name for _, name, _, _ in Formatter().parse(SENTENCES[code]) if name]
    subject = Fact(code, dict.fromkeys(names, "{a user's text}"))
    assert for_error(subject) == say(subject)


def test_a_cell_of_a_query_is_placed_by_its_row():
    place = fact("place.row", number=1200, origin=fact("origin.query", section="labels"))
    assert for_error(place) == say(place) == "row 1200 of the labels query"


def test_an_unreadable_log_raises_the_whole_sentence(feed):
    with pytest.raises(SourceError) as caught:
        feed("customer_id,occurred_at\na,2026-09-01\nb,01/09/2026\n")
    assert str(caught.value) == (
        "Column 'occurred_at' has 1 unreadable cell. The first is at line 3 of labels.csv. "
        'Its day and month could be either way round. Set labels.date_format to "%d/%m/%Y" or "%m/%d/%Y".'
    )
