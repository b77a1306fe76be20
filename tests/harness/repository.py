import os
import subprocess

GIT_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_SYSTEM": os.devnull,
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "Test"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "test@example.com"),
}


def git_bytes(directory, *arguments):
    done = subprocess.run(["git", "-C", directory, *arguments], env=os.environ | GIT_SETTINGS, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


def git(directory, *arguments):
    return git_bytes(directory, *arguments).decode().strip()


class Repository:
    """A bare remote at `path` (also `url`, and what `str` gives), and a person's clone of it at `clone`."""

    def __init__(self, directory, files):
        self.path, self.clone = directory / "remote.git", directory / "clone"
        self.url = str(self.path)
        directory.mkdir(parents=True, exist_ok=True)
        git(directory, "init", "--bare", "--initial-branch=main", self.path)
        git(directory, "init", "--initial-branch=main", self.clone)
        git(self.clone, "remote", "add", "origin", self.path)
        if files:
            self.commit(files, "Start")

    def __str__(self):
        return self.url

    def commit(self, files, message="Change", branch="main"):
        """Push a commit and return its id. None deletes a file, and one that starts with `#!` is executable."""
        if branch in self.branches():
            git(self.clone, "fetch", "origin", branch)
            git(self.clone, "checkout", "-B", branch, "FETCH_HEAD")
        for name, content in files.items():
            path = self.clone / name
            if content is None:
                path.unlink()
                continue
            content = content.encode() if isinstance(content, str) else content
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            path.chmod(0o755 if content.startswith(b"#!") else 0o644)
        git(self.clone, "add", "--all", "--force")
        git(self.clone, "commit", "--quiet", "--message", message)
        git(self.clone, "push", "origin", f"HEAD:refs/heads/{branch}")
        return self.head(branch)

    def git(self, *arguments):
        return git(self.path, *arguments)

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split()

    def head(self, branch="main"):
        return self.git("rev-parse", branch)

    def files(self, branch="main"):
        listed = git_bytes(self.path, "ls-tree", "-r", "-z", "--name-only", branch)
        return [os.fsdecode(name) for name in listed.split(b"\0")[:-1]]

    def read_bytes(self, branch, name):
        return git_bytes(self.path, "cat-file", "blob", f"{branch}:{name}")

    def read(self, branch, name):
        return self.read_bytes(branch, name).decode()

    def log(self, branch, format="%s"):
        """One line for each commit, newest first."""
        return self.git("log", f"--format={format}", branch).splitlines()
