"""What a run will do, decided by its seed alone."""

import random
from dataclasses import dataclass, field
from typing import NamedTuple

# It tells a witness outside offshift that it runs. Repeats of that call share an id; a second run would not.
SCRIPT = """\
run=$(cat /proc/sys/kernel/random/uuid)
tell() (
  exec 3<>"/dev/tcp/127.0.0.1/${{HTTP_PROXY##*:}}"
  printf 'POST %s HTTP/1.1\\r\\nContent-Length: 0\\r\\n\\r\\n' "{witness}{name}/$run" >&3
  read -r _ status _ <&3 && [ "$status" = 200 ]
)
until tell 2>/dev/null; do sleep 0.1; done
echo {name} >> ran.txt
head -c {file_bytes} /dev/urandom > data.bin
for ((line = 1; line <= {lines}; line++)); do
  echo "{name} $line"
  ((line % {burst})) || sleep 0.05
done
"""


@dataclass
class Prompt:
    name: str
    lines: int
    file_bytes: int
    waits_for_answer: bool
    """Whether its caller sends the next prompt only after this one's answer."""

    id: str = ""
    is_lost: bool = False
    """It failed as `host_lost`."""

    def script(self, witness):
        return SCRIPT.format(witness=witness, burst=self.lines // 5 + 1, **vars(self))

    @property
    def output(self):
        return "".join(f"{self.name} {line}\n" for line in range(1, self.lines + 1))


@dataclass
class Conversation:
    prompts: list
    caller: object
    session: str = ""
    streamed: list = field(default_factory=list)
    """The id and data of each event that its watcher got."""


class Fault(NamedTuple):
    process: str
    frozen_seconds: float | None
    """None kills it."""

    delay: float

    def __str__(self):
        return (
            f"freeze {self.process} for {self.frozen_seconds:.1f} s" if self.frozen_seconds else f"kill {self.process}"
        )


class Loss(NamedTuple):
    """It never comes back."""

    process: str


class RollingRestart:
    """As in an upgrade: each process in turn is asked to end, and its successor is waited for."""


def plan_conversations(seed, count, callers):
    chance, conversations, names = random.Random(seed), [], [f"p{number}" for number in range(count)]
    while names:
        length = chance.randint(1, 5)
        prompts = [_prompt(name, chance) for name in names[:length]]
        conversations.append(Conversation(prompts, callers[len(conversations) % len(callers)]))
        del names[:length]
    return conversations


def _prompt(name, chance):
    # Now and then more output than a batch holds, and a checkpoint of several pieces.
    [lines] = chance.choices((20, 500, 30_000), (12, 7, 1))
    [file_bytes] = chance.choices((100, 2_500_000), (49, 1))
    return Prompt(name, lines, file_bytes, waits_for_answer=chance.random() < 0.5)


def plan_faults(seed, count, processes):
    """Dealt like cards, so that each process is both killed and frozen before any fault comes again."""
    chance, faults = random.Random(seed), []
    while len(faults) < count:
        freezes = [(name, _frozen_seconds(chance)) for name in processes]
        deck = [Fault(*card, delay=chance.random()) for card in (*freezes, *((name, None) for name in processes))]
        faults += chance.sample(deck, len(deck))
    return faults[:count]


def with_disasters(seed, faults):
    """For a cluster. The host goes early, so that the others work on while it is waited for."""
    chance, quarter = random.Random(seed), len(faults) // 4
    host, node = Loss(f"sandboxes-{chance.choice('ab')}"), Loss(f"nats-{chance.randint(1, 3)}")
    first, second, rest = faults[:quarter], faults[quarter : 2 * quarter], faults[2 * quarter :]
    return [RollingRestart(), *first, host, *second, node, *rest]


def _frozen_seconds(chance):
    # The second kind outlasts a lease, a job's claim and an event's acknowledgement.
    # The third outlasts an idle transaction and the patience of a request too.
    [span] = chance.choices(((0.2, 3), (6, 8), (11, 22)), (17, 2, 1))
    return chance.uniform(*span)
