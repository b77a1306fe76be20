"""Which provider an agent calls, at what address, and with which key."""

from typing import cast, get_args

from offshift_contracts.access import ModelAccess
from offshift_contracts.problems import Refusal
from offshift_contracts.values import Provider
from offshift_projects.keys import Keys
from offshift_projects.settings import ProjectsSettings

PROVIDERS: tuple[Provider, ...] = get_args(Provider)
_VENDOR_URLS: dict[Provider, str] = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com"}
_AGENT_PROVIDERS: dict[str, tuple[Provider, ...]] = {
    "claude": ("anthropic",),
    "codex": ("openai",),
    "opencode": PROVIDERS,
    "shell": (),
}


class Models:
    def __init__(self, settings: ProjectsSettings, keys: Keys) -> None:
        self._keys = keys
        self._agents = dict.fromkeys(settings.agents, cast(tuple[Provider, ...], ())) | _AGENT_PROVIDERS
        self._own_urls = {"anthropic": settings.anthropic_base_url, "openai": settings.openai_base_url}
        self.keys_in_settings = {"anthropic": settings.anthropic_api_key, "openai": settings.openai_api_key}

    def providers_of(self, agent: str) -> tuple[Provider, ...]:
        if agent not in self._agents:
            raise Refusal("unknown_agent", f"there is no agent {agent}; choose from {', '.join(sorted(self._agents))}")
        return self._agents[agent]

    async def provider_for(self, agent: str, model: str | None) -> Provider | None:
        """The first usable provider of those that the agent can call, or None if it calls none."""
        providers = self.providers_of(agent)
        providers = tuple(each for each in providers if (model or "").startswith(f"{each}/")) or providers
        for provider in providers:
            if self._own_urls[provider] or self.keys_in_settings[provider] or (await self._keys.ring()).find(provider):
                return provider
        if providers:
            raise _missing_key(providers)
        return None

    async def key(self, provider: Provider) -> str | None:
        return await self._keys.value(provider) or self.keys_in_settings[provider] or None

    async def access(self, provider: Provider) -> ModelAccess:
        key = await self.key(provider)
        if not key and not self._own_urls[provider]:
            raise _missing_key((provider,))
        return ModelAccess(provider=provider, base_url=self._own_urls[provider] or _VENDOR_URLS[provider], key=key)


def _missing_key(providers: tuple[Provider, ...]) -> Refusal:
    commands = " or ".join(f"`offshift key set {provider}`" for provider in providers)
    return Refusal("missing_key", f"this agent needs an {' or '.join(providers)} key: store one with {commands}")
