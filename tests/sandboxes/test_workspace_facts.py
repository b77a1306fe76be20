from offshift_cli.demo.script import Say


def test_a_resolver_that_reads_its_own_settings_finds_them(stack, make_repository):
    done = stack.cli("run", make_repository().url, "--agent", "shell", "cat /etc/resolv.conf", check=True)
    assert "nameserver 127.0.0.1" in done.stdout + done.stderr


def test_the_agent_is_told_what_its_workspace_lacks_and_what_setup_left(stack, model, make_repository):
    repository = make_repository({".gitattributes": "*.png filter=lfs\n", ".offshift/setup.sh": "true"})
    stack.wait(stack.start(repository, marker := model.script(Say("Done.")), agent="claude"))
    told = str(model.requests_for(marker)[-1].body["system"])
    assert "hold only pointers" in told and "stage files by name" in told
