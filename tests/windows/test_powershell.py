"""Windows has PowerShell 5.1, and the lab has only 7."""

import codecs
import json
import random
from pathlib import Path

import pytest

from flockyard.render.deployment import deployed_files
from flockyard.render.templates import powershell_table
from flockyard.spec.environment import load_environment
from tests.windows.machine import WindowsMachine

REPOSITORY = Path(__file__).parents[2]
NOT_IN_5_1 = [
    "$a ?? 1",
    "$a ??= 1",
    "${a}?.b",
    "$a ? 1 : 2",
    "a && b",
    "a || b",
    "a &",
    "a\n| b",
    "0b11",
    "1u",
    '"`e[0m"',
    '"$($a ?? 1)"',
    "function f { clean {} }",
    "$IsWindows",
    "1 | Join-String",
    "$a | ConvertFrom-Json -AsHashtable",
    "Join-Path a b c",
    "Invoke-WebRequest $a",
    "a > b",
    "Set-Content -Encoding UTF8 a b",
    "if (",
]


@pytest.fixture(scope="module")
def scripts():
    """Each script of the repository, and each that `render` writes."""
    found = {
        str(path.relative_to(REPOSITORY)): path.read_bytes()
        for folder in REPOSITORY.glob("[a-z]*")
        for path in folder.rglob("*.ps1")
    }
    assert "scripts/node/windows/boot.ps1" in found
    rendered = deployed_files(load_environment(REPOSITORY / "environments/dev"))
    texts = {text.encode(): name for name, text in rendered.items() if name.endswith(".ps1")}
    return found | {name: text for text, name in texts.items() if text not in found.values()}


def faults(folder, scripts):
    machine = WindowsMachine(folder)
    machine.write(r"C:\lint.ps1", Path(__file__).with_name("lint.ps1").read_bytes())
    for name, content in scripts.items():
        machine.write(rf"C:\scripts\{name.replace('/', '+')}", content)
    done = machine.powershell(r"C:\lint.ps1", r"C:\scripts")
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_every_script_is_ascii_or_has_a_bom(scripts):
    assert not [
        name
        for name, content in scripts.items()
        if not (content.isascii() or content.startswith(codecs.BOM_UTF8))
    ]


@pytest.mark.lab
@pytest.mark.slow
def test_no_script_uses_what_powershell_5_1_lacks(tmp_path, scripts):
    assert faults(tmp_path, scripts) == []


@pytest.mark.lab
@pytest.mark.slow
def test_that_check_finds_each_kind_of_fault(tmp_path):
    found = faults(tmp_path, {f"{i}.ps1": text for i, text in enumerate(NOT_IN_5_1)})
    named = {int(line.partition(".")[0]) for line in found}
    assert [text for i, text in enumerate(NOT_IN_5_1) if i not in named] == []


@pytest.mark.lab
@pytest.mark.slow
def test_any_text_stays_that_text(tmp_path):
    pieces = [*"'\"`$(){}<>#@;\\ a\n\r\t\0é😀\u2018\u2019\u201a\u201b\u201c\u201d\u201e\u2013"]
    pieces += ["$(exit 1)", "</powershell>", "`n", "$null", "'@", "''"]
    chance = random.Random(1)
    texts = ["", *pieces, *("".join(chance.choices(pieces, k=5)) for _ in range(300))]
    table = powershell_table("Values", {"texts": texts, "one": ["a"], "it's": {"$a": 1}})
    assert table.isascii()
    assert "<" not in table
    machine = WindowsMachine(tmp_path)
    machine.write(r"C:\print.ps1", f"{table}ConvertTo-Json $Values")
    printed = json.loads(machine.powershell(r"C:\print.ps1").stdout)
    assert printed == {"texts": texts, "one": ["a"], "it's": {"$a": "1"}}
