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
parser.add_argument("--prompts", type=int, default=500)
parser.add_argument("--faults", type=int, help="by default, one for every five prompts")
parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="by default, a new one")
parser.add_argument("--bots", nargs="*", choices=PLATFORMS, default=PLATFORMS, help="by default, all")
options = parser.parse_args()
faults = options.prompts // 5 if options.faults is None else options.faults

directory = Path(tempfile.mkdtemp(prefix="offshift-chaos-"))
print(f"{options.prompts} prompts and {faults} faults, with --seed {options.seed}, in {directory}", flush=True)
say = partial(print, flush=True)
if problems := run_chaos(
    directory, prompts=options.prompts, faults=faults, seed=options.seed, bots=options.bots, say=say
):
    sys.exit("\n".join([*problems, f"FAILED with --seed {options.seed}. The state and logs are in {directory}"]))
shutil.rmtree(directory)
print("Every prompt ran once, completed, and was answered under one id. The output is whole, and nothing is left.")
