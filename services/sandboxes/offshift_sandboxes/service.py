import fcntl

from offshift_chassis.consumer import consume
from offshift_chassis.locks import take_lock
from offshift_chassis.service import Service
from offshift_chassis.tasks import every
from offshift_contracts import subjects
from offshift_contracts.events import SandboxRequested
from offshift_contracts.hosting import ProbeSandbox, WakeSandbox
from offshift_contracts.hosts import WakeHost
from offshift_contracts.ids import new_id
from offshift_contracts.tunnels import OPENERS, OpenTunnel
from offshift_sandboxes.backends.catalogue import open_backends
from offshift_sandboxes.backends.settings import BackendSettings
from offshift_sandboxes.booting.kept import KeptCheckouts
from offshift_sandboxes.booting.prebuilds import Prebuilds
from offshift_sandboxes.broker.upstream import Upstream
from offshift_sandboxes.context import HostContext
from offshift_sandboxes.host import Host
from offshift_sandboxes.identity import host_directory, host_id
from offshift_sandboxes.settings import SandboxesSettings


async def start(service: Service) -> None:
    settings, limits, bus = SandboxesSettings(), BackendSettings(), service.bus
    name = settings.host_name or host_id()
    await _become_owner(service)
    upstream = await service.resources.enter_async_context(Upstream(settings.private_hosts))
    # Not by its name, which a host of another deployment on this machine may have too.
    backends = await open_backends(host_id(), limits, service.resources)
    directory = host_directory()
    prebuilds = Prebuilds(directory / "prebuilds", service.tasks, settings.max_prebuilds, settings.prebuild_seconds)
    kept = KeptCheckouts(directory / "kept", settings.kept_checkout_seconds)
    host = Host(HostContext(name, new_id(), bus, settings, limits, backends, upstream, prebuilds, kept))
    # Before any probe is answered, so that a sandbox that is alive is never said to be gone.
    host.adopt()
    service.tasks.spawn(every(settings.sweep_seconds, host.sweep))
    bus.on(WakeSandbox, host.wake, senders={"sessions"})
    bus.on(ProbeSandbox, host.probe, senders={"sessions"})
    bus.on(OpenTunnel, host.open_tunnel, senders=OPENERS)
    bus.on(WakeHost, host.wake_to_report, senders={"sessions"})
    await bus.serve(subjects.host(name))
    service.tasks.spawn(host.keep_reporting())
    await consume(bus, SandboxRequested, host.take, at_once=1, ready=host.until_room)


async def _become_owner(service: Service) -> None:
    """One process at a time is the host of a state directory. Another stands by."""
    host_directory().mkdir(mode=0o700, exist_ok=True)
    lock = service.resources.enter_context((host_directory() / "owner").open("w"))
    await take_lock(lock, fcntl.LOCK_EX)
