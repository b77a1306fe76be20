"""What a sandbox's agent is started with."""

from offshift_contracts.boots import BootSettings
from offshift_sandboxes.agents.install import install
from offshift_sandboxes.agents.interface import Launch
from offshift_sandboxes.context import Context
from offshift_supervisor import layout

_API = f"http://127.0.0.1:{layout.API_PORT}"


async def launch_of(context: Context, project: BootSettings, prompt: str) -> Launch:
    spec, settings = context.lease.spec, context.host.settings
    installed = await install(spec.agent, settings.agent_directory)
    only_tools = bool(spec.errand and spec.errand.tools)
    briefing = "" if only_tools else context.record.boot.plan.briefing
    instructions = (briefing, project.instructions, spec.errand.instructions if spec.errand else "")
    return Launch(
        program=installed.program if installed else settings.agents.get(spec.agent, [spec.agent]),
        prompt=prompt,
        provider=spec.provider,
        model=spec.model,
        model_url=_API + layout.MODEL_PATH,
        tools_url=_API + layout.TOOLS_PATH,
        tools_command=context.backend.command("offshift_supervisor.tools"),
        instructions="\n\n".join(filter(None, instructions)).strip(),
        mcp_servers={} if only_tools else project.mcp_servers,
        only_tools=only_tools,
    )
