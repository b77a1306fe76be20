"""`offshift diff`, as a patch to apply."""

import subprocess


def test_the_patch_applies_with_binary_files_and_text_in_any_encoding(stack, make_repository, tmp_path):
    script = r"printf '\0\1\377' > picture; printf 'caf\351\r\n' > latin.txt"
    session = stack.start(make_repository(), script, publish=False)
    stack.wait(session)
    (work := tmp_path / "work").mkdir()
    patch = stack.cli("diff", session, input=b"", check=True).stdout
    subprocess.run(["git", "apply"], input=patch, cwd=work, check=True, capture_output=True)
    assert {path.name: path.read_bytes() for path in work.iterdir()} == {
        "picture": b"\0\1\377",
        "latin.txt": b"caf\351\r\n",
    }
    readable = stack.api.get(f"/api/v1/sessions/{session}/diff?binary=false").content.decode()
    assert "Binary files" in readable and "+caf" in readable
