"""What a log's line tells without being parsed."""

from offshift_chassis.chain import type_of


def is_transcript(line: bytes) -> bool:
    return type_of(line).startswith("offshift.transcript.")
