import argparse
import random
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.bots.world import PLATFORMS
from tests.chaos.run import run_chaos

parser = argparse.ArgumentParser("python -m tests.chaos", description="Run prompts while processes die and freeze.")
parser.add_argument("--prompts", type=int, default=240)
parser.add_argument("--faults", type=int, help="by default, one for every six prompts")
parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="by default, a new one")
parser.add_argument("--bots", nargs="*", choices=PLATFORMS, default=PLATFORMS, help="by default, all")
parser.add_argument("--one-machine", action="store_true", help="on `offshift up --separate`, and not on a cluster")
options = parser.parse_args()
faults = options.prompts // 6 if options.faults is None else options.faults

directory = Path(tempfile.mkdtemp(prefix="offshift-chaos-"))
print(f"{options.prompts} prompts and {faults} faults, with --seed {options.seed}, in {directory}", flush=True)
say = partial(print, flush=True)
if problems := run_chaos(
    directory,
    prompts=options.prompts,
    faults=faults,
    seed=options.seed,
    bots=options.bots,
    cluster=not options.one_machine,
    say=say,
):
    sys.exit("\n".join([*problems, f"FAILED with --seed {options.seed}. The state and logs are in {directory}"]))
shutil.rmtree(directory)
print("Every prompt was answered under one id, and ran once and completed unless its host was lost. Nothing is left.")
