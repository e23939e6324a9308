"""The sentences that tell on-call how contact stands and what to do, and those of the messages."""

STATES = {
    "state.open": "The batch of {batch_date} has its permit, until {until}.",
    "state.overridden": "An override sets incident {incidents} aside, and the list may go out until {until}.",
    "state.paused": "Incident {incident} is open: {title}.",
    "state.awaiting": "Each batch date begins this way, and the batch of {batch_date} is not late.",
}

ADVICE = {
    "advice.open": "Nothing. The sender may take the list.",
    "advice.awaiting": "Nothing, if the check is scheduled. Otherwise run it once the batch is there.",
    "advice.deliver": "Have the batch delivered, and check it. {file}",
    "advice.check": "Check the batch again. Contact opens if it passes.",
    "advice.rescore": "Have model {version!r} score the batch, and check it again.",
    "advice.next_batch": "Wait for the batch of {next_batch}. This list has gone out, and no check makes a second one.",
    "advice.new_schedule": "Wait for the batch of {next_batch}, the first of the new schedule.",
    "advice.clock": "Correct this machine's clock, or `timezone` in the config.",
    "advice.costs": "Correct the cost, the save rate or the value in [economics].",
    "advice.manual": "Ask {by}, who paused it. Resume only once their reason is gone.",
    "advice.resume": "{evidence} That is what resuming needs, so resume it, naming the cause and the fix.",
    "advice.resume_later": "{evidence} But the list that is out came from the broken file, so resuming closes contact "
    "until the batch of {next_batch}. Resume once the sender is done.",
    "advice.fix_file": "Have {owner} fix {source}, check it again, then resume.",
    "advice.pin": "If the change is meant, pin the batch first: "
    "`churnwatch approve {version} --by NAME --reference {batch_date}`.",
    "advice.pinned": "The batch has been pinned as the reference. Check it again.",
    "advice.check_newer": "A newer batch is due. Check it, and resume if it passes. {file}",
    "advice.cooldown": "Wait until {ends}, when those who were handed out under other ids are out of the cooldown. "
    "Resume once a check has passed.",
    "advice.withdrawn": "Model {version!r} was rolled back. Have {approved!r} score the batch, check it, then resume.",
    "advice.rolled_back": "Model {version!r} is back, but that is not yet enough to resume. {evidence} "
    "Fix the model, or wait for labels.",
    "source": "It is read from {source}.",
    "source.owned": "It is read from {source}, whose owner is {owner}.",
    "source.query": "the table behind batches.query",
    "source.no_owner": "the scoring job's owner",
}

# A headline is followed by its trigger's title, if its item names one.
MESSAGES = {
    "message.paused": "Contact paused, incident {incident}",
    "message.still_paused": "Still paused, incident {incident}",
    "message.closed": "Incident {incident} is closed",
    "message.closed_by": "{by} closed it. {account}",
    "message.override_ended": "Paused again, as the override of incident {incident} has ended",
    "message.ended_by": "{account} {by} ended the override: {reason}",
    "message.gate_closed": "Contact has closed before the next batch",
    "message.gate_open": "Contact is open again",
    "message.overridden": "Incident {incident} is overridden",
    "message.overridden_by": "{by} overrode it for {days:g} days: {reason}",
    "message.fix_in_time": "Contact pauses again when the override ends, unless the incident is resumed.",
    "message.review": "Review",
    "message.cleared": "Cleared",
    "message.run_works": "The {flow} run works again.",
}

PHRASES = STATES | ADVICE | MESSAGES
