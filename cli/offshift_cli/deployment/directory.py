"""The provisioned directory: a state directory for each service, host and NATS node, with only its own `keys/`.

Every secret is first kept in `provision/keys`, which no service sees. So a second run changes none of them.
"""

import json
import secrets
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from offshift_chassis.home import ADMIN_TOKEN_FILE, kept_secret, secret_path
from offshift_chassis.settings_file import ACCESS_FILE
from offshift_cli.deployment import certificates, nodes, roles
from offshift_cli.deployment.bus_rights import Rights, bot_rights, host_rights, service_rights
from offshift_cli.deployment.nodes import BusUser, Node
from offshift_cli.main import CommandError
from offshift_cli.stack import BOTS, SERVICES
from offshift_contracts import subjects
from offshift_contracts.audit import AUDITED
from offshift_contracts.people import new_token
from offshift_projects.vault import MASTER_KEY_FILE, WrongMasterKey, check_master_key

new_key = partial(secrets.token_hex, 32)

# What the replicas of a service share, and the services that get it.
SHARED_KEYS = {
    ADMIN_TOKEN_FILE: ("projects",),
    "callback-key": ("gateway",),
    "audit-key": AUDITED,
}


class Deployment:
    def __init__(self, directory: Path, bus: Sequence[Node]) -> None:
        self._directory, self._nodes = directory, bus
        self._users: dict[str, BusUser] = {}
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._authority_key = self._secret("authority-key", certificates.new_private_key)
        self._authority = self._secret("authority", partial(certificates.authority_certificate, self._authority_key))

    def add_services(self, admin_url: str, database_host: str | None) -> None:
        self._keep_master_key(admin_url)
        rights = {name: service_rights(name) for name in SERVICES if name != "sandboxes"}
        rights |= {name: bot_rights(name) for name in BOTS}
        passwords = {name: self._secret(f"database-{name}") for name in rights}
        roles.make_roles(admin_url, passwords)
        for name, password in passwords.items():
            self._admit(name, rights[name], database_url=roles.service_url(admin_url, name, password, database_host))
        for file, holders in SHARED_KEYS.items():
            for name in holders:
                self._write(name, file, self._secret(file, new_token if file == ADMIN_TOKEN_FILE else new_key))

    def set_members(self, kind: str, added: Sequence[str], removed: Sequence[str]) -> list[str]:
        """The hosts or the bots: those of earlier runs, with these changes. Each is known by its password's file."""
        for name in added:
            self._secret(f"{kind}-{name}")
        kept = self._directory / "provision/keys"
        for name in removed:
            (kept / f"{kind}-{name}").unlink(missing_ok=True)
        return sorted(path.name.removeprefix(f"{kind}-") for path in kept.glob(f"{kind}-*"))

    def add_host(self, name: str) -> None:
        user = subjects.host_sender(name)
        self._admit(user, host_rights(name), f"host-{name}", host_name=name)
        self._write(user, "sandbox-host", self._secret(f"identity-{name}"))

    def add_bot(self, name: str) -> None:
        self._admit(name, bot_rights(name), f"bot-{name}")
        self._write(name, nodes.AUTHORITY_FILE, self._authority)

    def add_nodes(self) -> None:
        """Last, when every user is known."""
        for number, node in enumerate(self._nodes, 1):
            name = f"nats-{number}"
            key = self._secret(f"{name}-key", certificates.new_private_key)
            certify = partial(certificates.node_certificate, node.host, key, self._authority_key)
            self._write(name, nodes.KEY_FILE, key)
            self._write(name, nodes.CERTIFICATE_FILE, self._secret(f"{name}-certificate-{node.host}", certify))
            self._write(name, nodes.AUTHORITY_FILE, self._authority)
            configuration = nodes.configuration(name, node, self._nodes, self._users, self._secret("route"))
            self._write(name, "nats.conf", json.dumps(configuration, indent=2))

    def _keep_master_key(self, admin_url: str) -> None:
        """A rotation replaces it on one replica. Handing out the old one would overwrite the new for good."""
        home = self._directory / "projects"
        with roles.session_at(admin_url) as session:
            roles.refuse_foreign_schema(session, "projects")
            root = roles.sealed_root(session)
        if root is None:
            kept_secret(MASTER_KEY_FILE, new_key, home)
            return
        path = secret_path(MASTER_KEY_FILE, home)
        try:
            check_master_key(root, {key.name: key.read_bytes() for key in path.parent.glob(f"{path.name}*")})
        except WrongMasterKey:
            advice = "first copy that file here from the replica of `projects` that last rotated it"
            raise CommandError(f"{path} does not open this database's secrets; {advice}") from None

    def _admit(self, user: str, rights: Rights, kept_as: str = "", **settings: str) -> None:
        password = self._secret(kept_as or f"bus-{user}")
        self._users[user] = BusUser(password, rights)
        url = ",".join(f"tls://{user}:{password}@{node.address()}" for node in self._nodes)
        settings |= {"nats_url": url, "nats_authority": self._authority}
        lines = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items())
        self._write(user, ACCESS_FILE, "\n".join(lines))

    def _secret(self, name: str, generate: Callable[[], str] = new_key) -> str:
        return kept_secret(name, generate, self._directory / "provision")

    def _write(self, member: str, name: str, text: str) -> None:
        """Whole or not at all, since a service may be starting."""
        keys = self._directory / member / "keys"
        for directory in (keys.parent, keys):
            directory.mkdir(mode=0o700, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=keys, delete=False) as draft:
            draft.write(f"{text}\n")
        Path(draft.name).replace(keys / name)
