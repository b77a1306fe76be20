from offshift_chassis.audit.checking import LogCheck
from offshift_chassis.audit.pages import Part


def first_broken(records):
    """The position of the first fault that `offshift audit verify` finds in a log's chain."""
    check, part = LogCheck("", "", None), Part(log="", after=0, last=len(records), is_end=True)
    for record in records:
        check.take(record, part)
    return next((fault.position for fault in check.close(part)), None)
