"""The images of compose.yaml, built on a base from debootstrap. Layers are kept, so only the first build is slow."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.backends.engine import CACHE, Engine, Unavailable, run
from tests.harness import clean_environment

ROOT = Path(__file__).parents[2]
KEPT = CACHE.with_name("test-compose")
DOCKER = CACHE / "engine/usr/bin/docker"
BASE_IMAGE = "offshift-test:debian"
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def compose_program():
    """The one on the PATH, or else conda-forge's."""
    if found := shutil.which("docker-compose"):
        return found
    if not (program := KEPT / "compose/bin/docker-compose").exists():
        if not shutil.which("micromamba"):
            raise Unavailable("this needs docker-compose, or micromamba to install it")
        channel = ["--channel=conda-forge", "--override-channels"]
        run("micromamba", "create", "--yes", f"--prefix={KEPT / 'compose'}", *channel, "docker-compose")
    return program


def compose(*arguments, **variables):
    """What it printed."""
    command = [compose_program(), "--file", ROOT / "compose.yaml", *arguments]
    done = subprocess.run(command, env=clean_environment() | variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{arguments}: {done.stdout}{done.stderr[-4000:]}"
    return done.stdout


def build_images(shared):
    """Compose itself builds only with BuildKit, which this engine lacks. So this does what each `build` says."""
    described = json.loads(compose("--profile=*", "config", "--format=json", OFFSHIFT_BASE_IMAGE=BASE_IMAGE))
    builds = {}
    for name, service in described["services"].items():
        if build := service.get("build"):
            options = [f"--file={build['dockerfile']}", f"--target={build['target']}", build["context"]]
            options += [f"--build-arg={key}={value}" for key, value in build["args"].items()]
            builds.setdefault(tuple(options), []).append(f"--tag={described['name']}-{name}")
    with Engine(shared, data=KEPT / "data", for_builds=True) as engine:
        docker = [DOCKER, f"--host={engine.address}"]
        if not engine.api.get(f"/images/{BASE_IMAGE}/json").is_success:
            _import_base(docker)
        for options, tags in builds.items():
            command = [*docker, "build", "--network=host", "--force-rm", *tags, *options]
            subprocess.run(command, cwd=ROOT, env=os.environ | {"DOCKER_BUILDKIT": "0"}, check=True)
        run(*docker, "image", "prune", "--force", "--filter=until=24h")


def _import_base(docker):
    """It trusts the authorities that this machine does, since they may stand before a registry."""
    with tempfile.TemporaryDirectory(dir=KEPT) as scratch:
        root, archive = Path(scratch, "root"), Path(scratch, "root.tar")
        run("unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", root)
        shutil.copy(BUNDLE, root / "etc/machine-authorities.pem")
        # As in Debian's own image: no daemon starts, and no file is synced.
        (root / "usr/sbin/policy-rc.d").write_text("#!/bin/sh\nexit 101\n")
        (root / "usr/sbin/policy-rc.d").chmod(0o755)
        (root / "etc/dpkg/dpkg.cfg.d/unsafe-io").write_text("force-unsafe-io\n")
        run("tar", "-C", root, "--exclude=./var/cache/apt/archives/*.deb", "-cf", archive, ".")
        trust = " ".join(f"{name}=/etc/machine-authorities.pem" for name in ("SSL_CERT_FILE", "PIP_CERT"))
        path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        run(*docker, "import", f"--change=ENV PATH={path} {trust}", archive, BASE_IMAGE)


if __name__ == "__main__":
    KEPT.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as shared:
        build_images(Path(shared))
