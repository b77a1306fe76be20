from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from offshift_chassis.settings import CommaSeparated
from offshift_sandboxes.agents.install import InstallSettings
from offshift_sandboxes.company import CompanySettings


class SandboxesSettings(InstallSettings, CompanySettings):
    max_sandboxes: PositiveInt = Field(default=16, description="Past this many sandboxes on a host, prompts wait.")
    max_spares: NonNegativeInt = Field(
        default=2, description="Spare sandboxes that a host boots before anyone asks; 0 turns them off."
    )
    spare_seconds: PositiveFloat = Field(default=600, description="How long a spare waits for a session.")
    boot_seconds: PositiveFloat = Field(
        default=1800, description="The longest that a boot, or saving a turn's work, may take."
    )
    turn_seconds: PositiveFloat = Field(default=6 * 3600, description="The longest that a turn may take.")
    prompt_model_requests: PositiveInt = Field(default=2000, description="Model requests that one prompt may make.")
    prompt_model_tokens: PositiveInt = Field(
        default=200_000_000, description="Tokens that one prompt may use, cached ones included."
    )
    output_bytes: PositiveInt = Field(
        default=256 * 1024**2, description="Output kept of one boot or turn. The log says if more was left out."
    )
    checkpoint_bytes: PositiveInt = Field(
        default=4 * 1024**3, description="The largest size of a session's saved commits, and of its conversation."
    )
    max_prebuilds: PositiveInt = Field(
        default=20, description="Past this many prebuilds on a host, the longest unused go."
    )
    prebuild_seconds: PositiveFloat = Field(default=7 * 86_400, description="An older prebuild is made again.")
    kept_checkout_seconds: PositiveFloat = Field(
        default=86_400, description="How long a project's failed boot keeps its files for a repair."
    )
    sweep_seconds: PositiveFloat = Field(default=60, description="How often a host looks for what to clean up.")
    allowed_hosts: CommaSeparated = Field(default=(), description="Hosts that agents may reach; `*.` for subdomains.")
    private_hosts: CommaSeparated = Field(
        default=(), description="Private hosts, addresses and networks that sandboxes may reach."
    )
