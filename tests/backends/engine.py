"""A private Docker engine, in namespaces of its own, with images made from Debian's packages."""

import ctypes
import fcntl
import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import platformdirs

from offshift_sandboxes.backends.cgroups import own_cgroups
from tests.harness import wait_until

ENGINE_PACKAGES = ("docker.io", "containerd", "runc", "tini")
IMAGE_PACKAGES = ("base-files", "bash", "dash", "coreutils", "findutils", "grep", "sed", "util-linux", "git")
PACKAGES_DIGEST = hashlib.sha256(repr((ENGINE_PACKAGES, IMAGE_PACKAGES)).encode()).hexdigest()[:8]
CACHE = platformdirs.user_cache_path("offshift") / f"test-engine-{PACKAGES_DIGEST}"
IMAGE, EMPTY_IMAGE = "offshift-test:base", "offshift-test:empty"
IMAGE_SETTINGS = ("ENV PATH=/image/bin:/usr/bin:/bin FROM_IMAGE=yes", 'ENTRYPOINT ["false"]', "VOLUME /data")


class Unavailable(Exception):
    pass


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}: {done.stderr}"


def fetch():
    """The engine's programs, and a file system with git and bash but no Python."""
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        raise Unavailable("a private Docker engine needs root and apt")
    if subprocess.run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], capture_output=True).returncode:
        raise Unavailable("a private Docker engine needs namespaces, which this machine refuses")
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    with CACHE.with_suffix(".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=CACHE.parent) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if CACHE.exists():
            return
        lists, engine, image, made = (Path(scratch, name) for name in ("lists", "engine", "image", "made"))
        for directory in (lists / "partial", engine, image / "partial", made):
            directory.mkdir(parents=True)
        # With an empty status, apt fetches all that the packages depend on.
        options = (f"Dir::State::lists={lists}", f"Dir::Cache={scratch}", f"Dir::Cache::archives={image}")
        options += ("Dir::State::status=/dev/null", "Debug::NoLocking=1", "Acquire::Retries=3")
        apt = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
        run(*apt, "update")
        run(*apt, "download", *ENGINE_PACKAGES, cwd=engine)
        run(*apt, "install", "--download-only", "--no-install-recommends", *IMAGE_PACKAGES)
        for packages, root in ((engine, made / "engine"), (image, image / "root")):
            for package in sorted(packages.glob("*.deb")):
                run("dpkg", "-x", package, root)
        run("tar", "-C", image / "root", "--exclude=./usr/share", "-cf", made / "base.tar", ".")
        run("tar", "-cf", made / "empty.tar", "--files-from=/dev/null")
        made.rename(CACHE)


class Engine:
    """A stack that uses it keeps its state under `shared`, whose later mounts the engine sees too.

    Its images outlast it in `data`. An engine `for_builds` keeps this machine's network, to reach package registries.
    """

    def __init__(self, shared, *, data=None, for_builds=False):
        self.shared, self._data, self._for_builds = shared, data, for_builds

    def __enter__(self):
        fetch()
        with ExitStack() as resources:
            # Not under `shared`, since a socket's path must be short.
            self._root = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="offshift-engine-")))
            self._socket = self._root / "socket"
            self.address = f"unix://{self._socket}"
            run("mount", "--bind", "--make-shared", self.shared, self.shared)
            resources.callback(run, "umount", "--lazy", self.shared)
            resources.callback(self._remove_cgroups)
            self._start(resources)
            for image, archive in ((IMAGE, "base.tar"), (EMPTY_IMAGE, "empty.tar")):
                parameters = {"fromSrc": "-", "repo": image, "changes": IMAGE_SETTINGS}
                with (CACHE / archive).open("rb") as content:
                    imported = self.api.post("/images/create", params=parameters, content=content)
                assert imported.is_success and "error" not in imported.text, imported.text
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *_):
        self._resources.close()

    def new_home(self):
        return Path(tempfile.mkdtemp(dir=self.shared, prefix=""))

    @contextmanager
    def its_network(self):
        """Meanwhile, this thread and what it starts are where the engine publishes its ports."""
        with Path("/proc/thread-self/ns/net").open() as before, self._network.open() as inside:
            _enter_namespace(inside)
            try:
                run("ip", "link", "set", "lo", "up")
                yield
            finally:
                _enter_namespace(before)

    def containers(self, sandbox):
        listed = self.api.get("/containers/json", params={"all": 1}).json()
        return [container for container in listed if container["Labels"].get("offshift.sandbox") == sandbox]

    def _start(self, resources):
        root, data = (shlex.quote(str(path)) for path in (self._root, self._data or self._root / "data"))
        script = f"""
            mount -t tmpfs tmpfs /run
            echo '{{"deprecated-key-path": "'{root}'/key.json"}}' > {root}/daemon.json
            printf 'version = 2\\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]' \\
                > {root}/containerd.toml
            containerd --config {root}/containerd.toml --root {root}/containerd &
            until test -S /run/containerd/containerd.sock; do kill -0 $!; sleep 0.02; done
            dockerd --config-file {root}/daemon.json --data-root {data} --host unix://{root}/socket \\
                --containerd /run/containerd/containerd.sock --cgroup-parent {self._root.name} --bridge=none \\
                --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false &
            wait $!
        """
        namespaces = ["--mount", "--propagation=slave", "--pid", "--kill-child", "--mount-proc"]
        namespaces += [] if self._for_builds else ["--net"]
        path = f"{CACHE}/engine/usr/bin:{CACHE}/engine/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
        log = resources.enter_context((self._root / "log").open("w"))
        process = subprocess.Popen(
            ["unshare", *namespaces, "sh", "-ec", script], env={"PATH": path}, stdout=log, stderr=log
        )
        resources.callback(_end_namespace, process)
        self._network = Path(f"/proc/{process.pid}/ns/net")
        transport = httpx.HTTPTransport(uds=str(self._socket))
        self.api = resources.enter_context(httpx.Client(transport=transport, base_url="http://engine", timeout=100))

        def answers():
            if process.poll() is not None:
                raise Unavailable(f"the Docker engine did not start: {(self._root / 'log').read_text()[-500:]}")
            with suppress(httpx.TransportError):
                return self.api.get("/_ping").is_success

        wait_until(answers)

    def _remove_cgroups(self):
        for own in own_cgroups("self").values():
            for directory, _, _ in os.walk(own / self._root.name, topdown=False):
                with suppress(OSError):
                    Path(directory).rmdir()

    def go_away(self):
        """Until `come_back`, no new connection reaches the engine, and its containers run on."""
        self._socket.rename(self._root / "away")

    def come_back(self):
        (self._root / "away").rename(self._socket)


def _enter_namespace(file):
    assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0


def _end_namespace(process):
    """`unshare` ends when its child has, and the kernel has then ended all else in the namespace."""
    with suppress(OSError):
        for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)
    process.kill()
    process.wait()


if __name__ == "__main__":
    # Ahead of the tests, whose time limit a slow download could pass.
    with suppress(Unavailable):
        fetch()
