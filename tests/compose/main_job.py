"""Run after `python -m tests.compose.images`. Its name keeps it out of `make test`."""

import json
import shutil
import subprocess
from functools import partial
from types import SimpleNamespace

import httpx
import pytest

from offshift_supervisor import layout
from tests.backends.engine import IMAGE, Engine
from tests.compose.images import BASE_IMAGE, KEPT, compose
from tests.harness import Repository, Stack, wait_until
from tests.web.visiting import signed_in_client

URL = "http://127.0.0.1:7420"
SERVICE_USER = 7420
# The sandbox's image has Perl, for git, and no Python.
APP = r"""
use IO::Socket::INET;
$SIG{CHLD} = "IGNORE";
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8000", Listen => 9, ReuseAddr => 1) or die $!;
while (1) {
    my $client = $server->accept or next;
    next if fork;
    while (<$client>) { last if /^\r?$/ }
    print $client "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<h1>Served from a container</h1>";
    exit;
}
"""
FILES = {"app.pl": APP, ".offshift/offshift.toml": "port = 8000\n", ".offshift/start.sh": "exec perl app.pl\n"}
NAVIGATE = {"name": "browser_navigate", "arguments": {"url": "/"}}
CALL = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": NAVIGATE})
SCRIPT = f"""
set -e
test -e /.dockerenv
exec 3<>/dev/tcp/127.0.0.1/{layout.API_PORT}
printf 'POST {layout.TOOLS_PATH} HTTP/1.0\\r\\nContent-Length: {len(CALL)}\\r\\n\\r\\n%s' '{CALL}' >&3
cat <&3 > seen.txt
"""


@pytest.fixture
def engine(tmp_path):
    with Engine(tmp_path, data=KEPT / "data") as engine, engine.its_network():
        yield engine


@pytest.fixture
def repository(engine):
    return Repository(engine.shared / "repository", FILES)


@pytest.fixture
def docker_compose(engine, repository):
    """The engine reaches no git host and no registry, so services are given a directory, and sandboxes an image."""
    (gitconfig := engine.shared / "gitconfig").write_text("[safe]\ndirectory = *\n")
    sees_repository = {"volumes": [f"{repository}:{repository}", f"{gitconfig}:/etc/gitconfig:ro"]}
    more = dict.fromkeys(("projects", "publisher"), sees_repository)
    more["sandboxes"] = sees_repository | {"environment": {"OFFSHIFT_DOCKER_IMAGE": IMAGE}}
    (override := engine.shared / "override.json").write_text(json.dumps({"services": more}))
    settings = {
        "DOCKER_HOST": engine.address,
        "OFFSHIFT_BASE_IMAGE": BASE_IMAGE,
        "OFFSHIFT_DOCKER_SOCKET": engine.address.removeprefix("unix://"),
        "OFFSHIFT_SANDBOX_STATE": str(engine.shared / "host"),
    }
    docker_compose = partial(compose, "--file", override, **settings)

    def remove_all():
        for container in engine.api.get("/containers/json", params={"all": 1}).json():
            engine.api.delete(f"/containers/{container['Id']}", params={"force": 1})
        docker_compose("down", "--volumes")

    remove_all()
    yield docker_compose
    print(docker_compose("logs", "--tail=15"))
    remove_all()


@pytest.mark.timeout(1200)
def test_the_stack_comes_up_and_runs_the_main_job_in_a_container(engine, repository, docker_compose, tmp_path):
    services = set(docker_compose("config", "--services").split()) - {"grafana"}
    docker_compose("up", "--wait", "--no-build", *services)
    token = docker_compose("exec", "-T", "projects", "offshift", "token").strip()
    offshift = partial(Stack(tmp_path / "client", url=URL, token=token).cli, check=True, timeout=600)

    subprocess.run(["chown", "-R", str(SERVICE_USER), repository.path], check=True)
    offshift("project", "add", "sample", repository)
    view = json.loads(offshift("run", "sample", SCRIPT, "--agent=shell", "--json").stdout)
    subprocess.run(["chown", "-R", "0", repository.path], check=True)
    assert "Served from a container" in repository.read(view["branch"], "seen.txt")
    assert "Served from a container" in preview(token, view["session"])
    assert offshift("host", "list").stdout.split()[:2] == ["local", "ready"]
    link = docker_compose("exec", "-T", f"--env=OFFSHIFT_TOKEN={token}", "gateway", "offshift", "open")
    assert link.startswith(f"{URL}/")

    containers = engine.api.get("/containers/json").json()
    assert view["session"] in [container["Labels"].get("offshift.session") for container in containers]
    assert {port["IP"] for each in containers for port in each["Ports"] if "PublicPort" in port} == {"127.0.0.1"}
    socket = engine.address.removeprefix("unix://")
    with_socket = [each["Names"] for each in containers if socket in (mount["Source"] for mount in each["Mounts"])]
    assert with_socket == [["/offshift-sandboxes-1"]]
    wait_until(lambda: scraped() >= services - {"postgres", "nats", "provision", "prometheus"}, 120)

    # Every secret and log outlasts the containers, and provisioning runs again.
    docker_compose("down")
    docker_compose("up", "--wait", "--no-build", *services)
    assert json.loads(offshift("show", view["session"], "--json").stdout)["branch"] == view["branch"]

    # And with a backup, the volumes too.
    in_provision = ("run", "--rm", "-T", "-e", "OFFSHIFT_HOME=/provisioned", "-v", f"{engine.shared}:/out", "provision")
    offshift("host", "drain", "local", "--wait")
    docker_compose(*in_provision, "offshift", "backup", "--unencrypted", "/out/offshift.backup")
    docker_compose("down", "--volumes")
    shutil.rmtree(engine.shared / "host")
    docker_compose(*in_provision, "offshift", "restore", "/out/offshift.backup")
    docker_compose("up", "--wait", "--no-build", *services)
    assert json.loads(offshift("show", view["session"], "--json").stdout)["branch"] == view["branch"]


def preview(token, session):
    with httpx.Client(base_url=URL, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as api:
        web = signed_in_client(SimpleNamespace(url=URL, api=api))
    entry = httpx.URL(web.get(f"/sessions/{session}/preview").headers["Location"])
    host = {"Host": entry.netloc.decode()}
    web.cookies.clear()
    cookie = web.get(entry.raw_path.decode(), headers=host).headers["Set-Cookie"].partition(";")[0]
    del web.headers["Origin"]
    return web.get("/", headers=host | {"Cookie": cookie}).text


def scraped():
    targets = httpx.get("http://127.0.0.1:9090/api/v1/targets", trust_env=False).json()["data"]["activeTargets"]
    return {httpx.URL(target["scrapeUrl"]).host for target in targets if target["health"] == "up"}
