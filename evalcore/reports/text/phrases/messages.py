"""The sentences of the messages. A headline is followed by its trigger's title, if its item names one."""

PHRASES = {
    "message.paused": "Contact paused, incident {incident}",
    "message.still_paused": "Still paused, incident {incident}",
    "message.closed": "Incident {incident} is closed",
    "message.closed_by": "{by} closed it. {account}",
    "message.overridden": "Incident {incident} is overridden",
    "message.overridden_by": "{by} overrode it for {days:g} days: {reason}",
    "message.fix_in_time": "Fix the cause before then, or contact pauses again.",
    "message.review": "Review",
    "message.cleared": "Cleared",
    "message.run_works": "The {flow} run works again.",
}
