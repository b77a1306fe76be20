"""All that the manual names exists, whether or not its example can run."""

import re
import shlex
import subprocess
import tomllib
from functools import cache

import pytest

from offshift_cli.main import COMMANDS
from offshift_supervisor.boot.recipe import RULES
from scripts.reference import commands, settings
from tests.manual.pages import PAGES, README, ROOT, blocks, prose, spans

NOT_SETTINGS = {
    "HOME",
    "URL",
    "TOKEN",
    "MODEL",
    *re.findall(r"\$\{OFFSHIFT_(\w+)", (ROOT / "compose.yaml").read_text()),
}
# The generated pages say what the code says.
WRITTEN = [page for page in PAGES if page.stem != "commands"]

parser_of = cache(commands.parser_of)


@pytest.fixture(scope="module")
def setting_names():
    return settings.names()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_the_readme_lists_every_page():
    assert sorted(PAGES) == sorted([README, *ROOT.glob("docs/*.md")])


def test_every_link_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose(page))]
    assert len(links) > 100
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def test_every_page_that_the_code_names_exists():
    search = [
        "grep",
        "-rIohE",
        r"\bdocs/[a-z0-9-]+\.md(#[a-z-]+)?",
        "cli",
        "deploy",
        "libs",
        "services",
        "compose.yaml",
    ]
    named = subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split()
    assert [link for link in named if not leads_somewhere(README, link)] == []


def test_every_path_and_make_target_exists():
    named = {span for page in PAGES for span in spans(page)}
    paths = {span for span in named if re.fullmatch(r"(cli|deploy|libs|schemas|scripts|services|tests)/[\w./]*", span)}
    assert {path for path in paths if not (ROOT / path).exists()} == set()
    targets = {span.removeprefix("make ") for span in named if span.startswith("make ")}
    assert targets <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))


def test_every_setting_exists(setting_names):
    variables = {name for page in PAGES for name in re.findall(r"OFFSHIFT_(\w+)", page.read_text())}
    assert {name.lower() for name in variables - NOT_SETTINGS} - setting_names == set()
    # The other pages' TOML is a project's.
    examples = [block for page in PAGES if page.stem not in ("projects", "boot") for block in blocks(page)]
    keys = {key for block in examples if block.language == "toml" for key in tomllib.loads(block.text)}
    assert keys and keys - setting_names == set()


def command_lines(page):
    script = "".join(block.text for block in blocks(page) if block.language == "sh").replace("\\\n", "")
    return re.findall(r"(?:^|[ (])offshift ([a-z](?:'[^']*'|[^\n|<>)#])*)", script, re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in WRITTEN if command_lines(page)], ids=lambda page: page.stem)
def test_every_command_in_a_block_parses(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Parsing --junit empties its file.
    for line in command_lines(page):
        name, *arguments = shlex.split(line)
        parser_of(name).parse_args(arguments)


def test_every_command_in_the_prose_has_the_action_and_options_that_it_names():
    mentions = {span for page in WRITTEN for span in spans(page) if span.startswith("offshift ")}
    assert len(mentions) > 30
    for mention in mentions:
        _, name, *words = mention.replace("[", "").replace("]", "").partition("|")[0].split()
        assert name in COMMANDS or name.startswith("--"), mention
        if name in COMMANDS and words:
            forms = {form.prog.split()[-1]: form for form, _ in commands.forms(parser_of(name))}
            form = forms.get(name) or forms.get(words[0])
            assert form, mention
            assert {word for word in words if word.startswith("--")} <= set(form._option_string_actions), mention


def test_the_example_of_a_repositorys_own_settings_follows_the_rules():
    [example] = [block.text for block in blocks(ROOT / "docs/boot.md") if block.language == "toml"]
    table = tomllib.loads(example)
    assert set(table) == set(RULES), "it shows every setting"
    assert [key for key, (is_valid, _) in RULES.items() if not is_valid(table[key])] == []
