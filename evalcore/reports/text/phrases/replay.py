"""The sentences of `replay`."""

PHRASES = {
    "replay": "This policy would have released {released} of {batches} lists. Pauses: {pauses}. Warnings: {warnings}.",
    "replay.first_pause": "The first pause would have come on {day} ({rule}).",
    "replay.not_matured": "It lacks the labels of {batches:count batch}, which could still bring a pause.",
    "replay.not_judged": "Precision had no verdict, so this does not show that the lists were sound.",
    "replay.after_contact": "Some batches are after contact with no holdout, and can show no breach.",
    "replay.no_contact": "The batches are scored as if nobody was contacted.",
    "replay.approved": "Approved model {version!r} at threshold {threshold:g}.",
}
