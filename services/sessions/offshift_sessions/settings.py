from pydantic import Field, PositiveFloat

from offshift_chassis.settings import Settings


class SessionsSettings(Settings):
    idle_seconds: PositiveFloat = Field(default=600, description="An idle sandbox is released after this long.")
    input_expiry_seconds: PositiveFloat = Field(default=86_400, description="Unanswered questions fail after this.")
    lease_seconds: PositiveFloat = Field(default=30, description="A sandbox not heard of for this long is probed.")
    host_lost_seconds: PositiveFloat = Field(
        default=600, description="A host that answers no probe for this long is fenced off."
    )
