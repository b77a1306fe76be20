"""Sizes that every service agrees on."""

PROMPT_BYTES = 1024 * 1024
ANSWER_CHARACTERS = 65_536
SECRET_CHARACTERS = 65_536
# A project's values together, or a session's secret answers, as JSON. Over 1 MB a message rests in the object store.
SECRETS_BYTES = 512 * 1024
FAILURE_CHARACTERS = 4_000
EVENT_TEXT_CHARACTERS = 1_000_000
PICTURE_CHARACTERS = 1_000_000
QUESTIONS_PER_PAUSE = 20
UNFINISHED_PROMPTS = 100


def keep_start(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n[cut: {len(text) - limit:,} more characters]"


def keep_end(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"[cut: {len(text) - limit:,} earlier characters]\n{text[-limit:]}"
