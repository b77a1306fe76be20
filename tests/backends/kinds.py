from offshift_sandboxes.backends.cgroups import own_cgroups
from tests.backends.engine import IMAGE
from tests.harness import Stack
from tests.sandboxes.support import directories, sandbox_id, sandbox_processes


class KindOfStack(Stack):
    def __init__(self, home, kind, engine, **settings):
        docker = {"docker_host": engine.address, "docker_image": IMAGE} if engine else {}
        super().__init__(home, **docker | settings)
        self.kind, self.engine = kind, engine

    def start(self, target, prompt, **body):
        return super().start(target, prompt, **{"sandbox": self.kind} | body)

    def traces(self, sandbox):
        """What there is of a sandbox, apart from its directory."""
        return [
            *sandbox_processes(sandbox),
            *self.home.glob(f"sandboxes/*/{sandbox}"),
            *(group for own in own_cgroups("self").values() for group in own.glob(f"offshift-*-{sandbox}")),
            *(self.engine.containers(sandbox) if self.engine else ()),
        ]

    def is_clear_of(self, session):
        return not directories(self, session) and not self.traces(sandbox_id(self, session))
