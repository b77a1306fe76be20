"""A host without root, and a sandbox's files whose modes keep their owner out."""

import subprocess
import sys

# Root may read anything, so it becomes nobody, once all is imported: `os.wait4` would import `resource` later.
COUNT = """
import os, pathlib, resource, tempfile
from offshift_sandboxes.backends.disk import _size_of

if os.geteuid() == 0:
    os.setgid(65534)
    os.setuid(65534)
with tempfile.TemporaryDirectory(dir="/tmp") as directory:
    (closed := pathlib.Path(directory, "closed")).mkdir(mode=0o300)
    (closed / "file").write_bytes(os.urandom(2**20))
    print(_size_of([pathlib.Path(directory)])[0])
"""


def test_a_directory_that_cannot_be_listed_counts_against_the_disk_limit():
    assert int(subprocess.check_output([sys.executable, "-c", COUNT], cwd="/")) >= 2**20
