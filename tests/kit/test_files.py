"""What is in a kit, and what is read back from its mint script."""

import json
import re

import pytest

from flockyard.cli.credentials.secrets import secrets_from
from flockyard.render.features.assembly import FEATURES
from flockyard.render.features.part import Machine
from flockyard.render.join_kit import kit_files
from flockyard.spec.errors import UserError
from flockyard.spec.pool import PoolSpec
from tests.environments import ROOT

CLOUD = ["192.0.2.2/32", "192.0.2.3/32"]
OWN = {"layout": "inbound", "own_collector": "cm.example.org:9620"}
MINTED = {
    "version": 1,
    "pool": "prod",
    "drain_key": "0" * 64,
    **{holder: f"eyJ.{holder}.secret" for holder in ("worker", "autoscaler", "reader", "drainer")},
}


def kit(**spec):
    pool = PoolSpec(name="prod", **spec)
    return kit_files(pool, "office", pool.own_collector or "192.0.2.2", CLOUD)


def rules(**spec):
    found = re.findall(r"(\w+bound) +from +(.*)\n +to +(.*)", kit(**spec)["firewall-request.txt"])
    return [" | ".join(rule).replace("our HTCondor ", "") for rule in found]


@pytest.mark.parametrize("system", ["linux", "windows"])
def test_a_home_with_only_the_kit_has_every_rule_that_the_plain_files_give_a_schedd(system):
    submit = Machine(PoolSpec(name="prod"), "submit", system)
    plain = "\n".join(feature(submit).config for feature in FEATURES)
    wanted, found = (set(re.findall(r"(?m)^ *(\w+) @?=", e)) for e in (plain, kit()["home.conf"]))
    assert "SYSTEM_PERIODIC_HOLD_FlockyardTooLong" in wanted
    assert wanted <= found


def test_the_firewall_request_asks_for_what_each_layout_needs_and_no_more():
    cloud = ", ".join(CLOUD)
    out = "Outbound | submit machines | 192.0.2.2, port 9618"
    back = f"Inbound | {cloud} | submit machines, port 9618"
    assert rules() == [out, "Outbound | submit machines | any address, port 9618"]
    assert rules(layout="inbound") == [out, back]
    to_workers = f"Outbound | submit machines | {cloud}, port 9618"
    assert rules(layout="inbound", vpn=True) == [out, back, to_workers]
    assert rules(**OWN) == [f"Inbound | {cloud} | central manager, cm.example.org, port 9620", back]


def test_both_kits_use_every_message_and_no_other():
    files = kit(**OWN)
    known = set(re.findall(r"^([\w-]+): ", files["messages.txt"], re.MULTILINE))

    def used(suffix, pattern):
        code = "".join(text for name, text in files.items() if name.endswith(suffix))
        return set(re.findall(pattern, re.sub(r"(?m)^\s*#.*", "", code)))

    assert used(".sh", r"\b(?:say|fail|refuse|postpone) ([a-z-]+)") == known
    # PowerShell explains a wrong option itself.
    windows = r"(?:Stop-Kit (?:-Later )?|\$Messages\[')([a-z][a-z-]+)"
    assert used(".ps1", windows) == known - {"usage"}


@pytest.mark.parametrize("text", ["a'b", 'a"b', "$(touch x)", "`x`", "a\nb", "a b", "a;b", "a\\"])
def test_a_value_that_would_need_quoting_is_refused(text):
    pool = PoolSpec(name="prod")
    with pytest.raises(ValueError, match="will not do"):
        kit_files(pool, "office", text, [])
    with pytest.raises(ValueError, match="will not do"):
        kit_files(pool, text, "192.0.2.2", [])


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_minted_tokens_are_read_as_either_shell_saves_them(encoding):
    stored = secrets_from(f"{json.dumps(MINTED)}\r\n".encode(encoding), "prod")
    assert {holder: json.loads(text) for holder, text in stored.items()} == {
        "worker": {"version": 1, "token": "eyJ.worker.secret", "drain_key": "0" * 64},
        "autoscaler": {
            "version": 1,
            "token": "eyJ.autoscaler.secret",
            "drain_token": "eyJ.drainer.secret\neyJ.reader.secret",
        },
    }


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("", "not the line"),
        ("[" * 60_000, "not the line"),
        (json.dumps(MINTED)[:-9], "not the line"),
        (json.dumps(MINTED | {"worker": ""}), "not the line"),
        (json.dumps(MINTED | {"pool": "dev"}), "for the pool 'dev'"),
    ],
    ids=["empty", "nested", "cut", "no token", "another pool"],
)
def test_wrong_input_for_store_tokens_is_refused_without_being_quoted(printed, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        secrets_from(printed.encode(), "prod")
    assert "secret" not in str(refusal.value)


def test_the_labs_windows_has_every_tool_that_the_kit_runs():
    scripts = "".join(text for name, text in kit().items() if name.endswith(".ps1"))
    used = set(re.findall(r"Invoke-\w+ condor_(\w+)", scripts))
    installer = (ROOT / "flockyard/lab/windows/system/install-condor.sh").read_text()
    assert "qedit" in used
    assert used <= set(re.search(r"for tool in ([^;]*);", installer)[1].split())
