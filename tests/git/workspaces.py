import dataclasses
import json
import os
import subprocess
import sys

from offshift_chassis.mirror import Mirror
from offshift_chassis.scrub import Scrubber
from offshift_contracts.access import GitCredential
from offshift_contracts.events import PublishRequested
from offshift_contracts.values import Blob
from offshift_publisher.push import push_work
from offshift_publisher.scratch import ScratchSpace
from offshift_supervisor import layout
from tests.harness.repository import git_bytes

NO_KEY = GitCredential()
SETUP_STEP = {"step": "setup", "path": ".offshift/setup.sh"}
BRANCH = "offshift/work"
AUTHOR = {"name": 'Requester "R"', "email": "requester@example.com"}


class Workspace:
    """The workspace jobs, run outside any sandbox, and the push that follows them."""

    def __init__(self, directory, mirror, start):
        self.directory, self.mirror, self.start = directory, mirror, start
        self.path, self.home, self.exchange = (directory / name for name in ("workspace", "home", "exchange"))
        for path in (self.path, self.home, self.exchange):
            path.mkdir(parents=True)
        self.published = None
        self.bundle = self.exchange / layout.WORK_FILE
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.home)} | {
            f"GIT_{role}_{field.upper()}": value for role in ("AUTHOR", "COMMITTER") for field, value in AUTHOR.items()
        }

    @classmethod
    async def of(cls, directory, repository, ref=None):
        mirror = Mirror(directory / "mirrors", str(repository))
        workspace = cls(directory / os.urandom(4).hex(), mirror, await mirror.resolve(ref, NO_KEY))
        workspace.checkout()
        return workspace

    def run(self, name, **job):
        command = [sys.executable, "-m", "offshift_supervisor.workspace", name, self.mirror.objects, self.exchange]
        return subprocess.run(
            command, input=json.dumps(job), cwd=self.path, env=self.environment, capture_output=True, text=True
        )

    def job(self, name, **job):
        done = self.run(name, **job)
        assert done.returncode == 0, done.stderr
        return done.stdout if name == "step" else json.loads(done.stdout)

    def checkout(self, restore=None, author=AUTHOR):
        return self.job("checkout", start=dataclasses.asdict(self.start), restore=restore, author=author)

    def set_up(self):
        output = self.job("step", **SETUP_STEP)
        self.job("after_setup")
        return output

    def checkpoint(self, commit=True):
        start = dataclasses.asdict(self.start)
        self.saved = self.job("checkpoint", start=start, message="Work", commit=commit, conversation_paths=[".talk"])
        return self.saved

    def restored(self):
        """A new workspace, from nothing but the mirror and the last checkpoint."""
        other = Workspace(self.directory.with_name(os.urandom(4).hex()), self.mirror, self.start)
        for file in self.exchange.iterdir():
            (other.exchange / file.name).write_bytes(file.read_bytes())
        other.checkout({name: self.saved[name] for name in ("head", "snapshot")})
        return other

    async def copied(self, ref=None):
        """A plain copy of the workspace and the home, as of a prebuild, with its start at the ref's current commit."""
        start = await self.mirror.resolve(ref, NO_KEY)
        other = Workspace(self.directory.with_name(os.urandom(4).hex()), self.mirror, start)
        subprocess.run(["cp", "-a", self.path, self.home, other.directory], check=True)
        return other

    def sh(self, script):
        done = subprocess.run(["bash", "-ec", script], cwd=self.path, env=self.environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return os.fsdecode(done.stdout).rstrip()

    def changed(self):
        """The saved work's paths against the base."""
        listed = git_bytes(self.path, "diff", "-z", "--name-only", self.start.commit, self.saved["snapshot"])
        return os.fsdecode(listed).split("\0")[:-1]

    def files(self):
        """What is on the disk, by path: a link's target, or a file's bytes and whether it is executable."""
        paths = [path for path in self.path.rglob("*") if ".git" not in path.relative_to(self.path).parts]
        return {
            str(path.relative_to(self.path)): (
                path.readlink() if path.is_symlink() else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
            )
            for path in paths
            if path.is_symlink() or path.is_file()
        }

    async def publish(self, secrets=()):
        """Save the work and push it as the publisher does. Returns the branch's tip."""
        head = self.checkpoint()["head"]
        request = PublishRequested(
            prompt="p",
            repository=self.mirror.remote(NO_KEY).url,
            branch=BRANCH,
            base=self.start.commit,
            head=head,
            previous=self.published,
            work=Blob(id="b", size=0),
            author=AUTHOR,
        )
        tips = set()
        # Twice, as after a crash between the push and its report.
        for _ in range(2):
            async with ScratchSpace(self.directory / "scratch").over(self.mirror, self.start.object_format) as scratch:
                with self.bundle.open("rb") as bundle:
                    await scratch.unbundle(bundle)
                tips.add(await push_work(scratch, self.mirror, request, NO_KEY, Scrubber(secrets)))
        self.published = head
        [tip] = tips
        return tip
