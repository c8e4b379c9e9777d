"""The docs name only what exists, and leave out no command, option or key."""

import json
import re

import pytest
import typer.main
from pydantic import ValidationError
from ruamel.yaml import YAML

from flockyard.cli.main import app
from flockyard.spec.release import Release
from flockyard.spec.settings import Settings
from tests.environments import ROOT

PAGES = {
    path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def prose(text):
    return BLOCK.sub("", text)


def code(text):
    """Each span in backticks, and each line of a block."""
    lines = [line for _, block in BLOCK.findall(text) for line in block.splitlines()]
    return lines + [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


CODE = [(path.name, each) for path, text in PAGES.items() for each in code(text)]
WORDS = {word for _, each in CODE for word in re.findall(r"[\w-]+", each)}


def anchors(text):
    headings = re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options_of(command):
    return {name for each in command.params for name in each.opts if name.startswith("--")}


@pytest.fixture(scope="module")
def commands():
    """The options of each, by its name."""
    found = dict(typer.main.get_command(app).commands)
    found |= {f"lab {name}": each for name, each in found["lab"].commands.items()}
    return {name: options_of(command) for name, command in found.items()}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(text)):
            target = (page.parent / file).resolve() if file else page
            if not target.exists() or (anchor and anchor not in anchors(PAGES[target])):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [p.name for p in PAGES if p.parent != ROOT and f"](docs/{p.name})" not in readme] == []


def test_every_path_of_the_repository_that_is_named_exists():
    folders = "benchmarks|components|condor_config|flockyard|scripts/node|stacks|tests"
    named = re.compile(rf"(?<![\w/.-])(?:{folders})/[a-z0-9_/.-]*(?![\w*])")
    paths = [(page, path) for page, each in CODE for path in named.findall(each)]
    assert len(paths) > 10
    assert [each for each in paths if not (ROOT / each[1]).exists()] == []


def test_every_command_line_that_is_shown_names_a_command_and_its_own_options(commands):
    shown = re.compile(r"(?:^|[\s|])flockyard (lab [a-z]+|[a-z][a-z-]*)(.*?)(?: -- | #|[|>]|$)")
    lines = [(page, *found) for page, each in CODE for found in shown.findall(each)]
    assert len(lines) > 50
    assert [
        (page, name, rest)
        for page, name, rest in lines
        if name not in commands or not commands[name].issuperset(re.findall(r"--[a-z-]+", rest))
    ] == []


def test_every_command_and_option_is_in_the_docs(commands):
    words = {word for name, options in commands.items() for word in (*name.split(), *options)}
    assert words - WORDS == set()


@pytest.mark.parametrize("file", ["release", "settings", "catalog"])
def test_every_key_is_in_the_docs(file):
    schema = json.loads((ROOT / f"schemas/{file}.json").read_text())
    models = [schema, *schema["$defs"].values()]
    assert {key for model in models for key in model.get("properties", ())} - WORDS == set()


def test_every_example_of_a_release_or_of_settings_has_only_their_keys():
    blocks = [b for text in PAGES.values() for kind, b in BLOCK.findall(text) if kind == "yaml"]
    tried = 0
    for example in map(YAML(typ="base").load, blocks):
        for model in (Release, Settings):
            if example.keys() <= model.model_fields.keys():
                tried += 1
                assert unknown_keys(Release, example) == [] or unknown_keys(Settings, example) == []
    assert tried > 10


def unknown_keys(model, example):
    try:
        model.model_validate(example)
    except ValidationError as error:
        return [each["loc"] for each in error.errors() if each["type"] == "extra_forbidden"]
    return []
