"""Wires the runs into the evaluations service."""

from offshift_chassis.tasks import every
from offshift_evaluations.explorations.explorations import Explorations
from offshift_evaluations.runs.agent_tools import AgentTools
from offshift_evaluations.runs.dispatch import Dispatcher
from offshift_evaluations.runs.errands import AGENT, JUDGE
from offshift_evaluations.runs.fixes import Fixes
from offshift_evaluations.runs.handlers import RunRequests
from offshift_evaluations.runs.judge_tools import JudgeTools
from offshift_evaluations.runs.replays import Replays
from offshift_evaluations.runs.runs import Runs
from offshift_evaluations.runs.trials import Trials
from offshift_evaluations.runs.waiting import Waiting
from offshift_evaluations.shared import Shared

LONGEST_TICK_SECONDS = 15


async def start_runs(shared: Shared, explorations: Explorations, wait_seconds: float) -> Runs:
    """Call it before `bus.serve`."""
    bus, runs = shared.bus, Runs(shared)
    await runs.start()
    waiting, replays, tools = Waiting(bus, runs, explorations), Replays(bus, runs), AgentTools(bus, runs)
    shared.toolboxes.add(AGENT, tools)
    shared.toolboxes.add(JUDGE, JudgeTools(runs))
    RunRequests(bus, runs, shared.library, wait_seconds).register()
    trials, fixes = Trials(bus, runs, replays, tools), Fixes(bus, runs, shared.library)
    await Dispatcher(bus, runs, waiting, replays, trials, fixes).start()
    shared.tasks.spawn(every(min(wait_seconds / 4, LONGEST_TICK_SECONDS), waiting.tick))
    return runs
