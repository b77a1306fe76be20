"""Pushing into a repository on this machine, which a person may be working in."""

import os
import pwd
import shlex
from pathlib import Path

RECEIVE_PACK = "-c receive.denyCurrentBranch=refuse -c receive.autogc=false receive-pack"
TRUSTING_GIT = "git -c 'safe.directory=*'"


def receive_pack(repository: Path) -> str:
    """The shell command that takes the push. Root acts as the owner, whose hooks run and whose files are written."""
    owner = next(path for path in (repository / ".git", repository, Path("/")) if path.exists()).stat()
    user, group = owner.st_uid, owner.st_gid
    if os.geteuid() != 0 or user == 0:
        return f"HOME={shlex.quote(str(Path.home()))} git {RECEIVE_PACK}"
    if any(map(_is_for_root_alone, repository.resolve().parents)):
        # The owner cannot get there, as with a volume under /root. So root writes, and hands the files over.
        common = f'"$({TRUSTING_GIT} -C "$1" rev-parse --path-format=absolute --git-common-dir)"'
        return f'f() {{ {TRUSTING_GIT} {RECEIVE_PACK} "$1" && chown -hR --from=0 {user}:{group} {common}; }}; f'
    try:
        home, groups = pwd.getpwuid(user).pw_dir, "--init-groups"
    except KeyError:
        home, groups = "/", "--clear-groups"
    return f"HOME={shlex.quote(home)} setpriv --reuid={user} --regid={group} {groups} {TRUSTING_GIT} {RECEIVE_PACK}"


def _is_for_root_alone(directory: Path) -> bool:
    status = directory.stat()
    return status.st_uid == 0 and not status.st_mode & (0o001 if status.st_gid == 0 else 0o011)
