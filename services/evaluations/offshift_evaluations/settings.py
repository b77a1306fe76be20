"""The evaluations service's settings."""

from pydantic import Field, PositiveFloat

from offshift_chassis.settings import Settings


class EvaluationsSettings(Settings):
    run_wait_seconds: PositiveFloat = Field(default=3600, description="How long a run waits for its sandbox to boot.")
