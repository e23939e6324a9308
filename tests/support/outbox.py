from evalcore.jobs.publish.deliver import in_words


def worded_outbox(programme):
    """Every message that was ever queued, oldest first, in the words in which it would be sent now."""
    with programme.store.read() as ledger:
        return in_words(programme, ledger, ledger.messages())
