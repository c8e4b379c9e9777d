"""Run by the collector: makes the pool's keys once, and keeps a fresh token in each secret."""

import json
import os
import secrets
import subprocess
import time
import uuid
from pathlib import Path
from typing import Any

from aws import AwsError, secrets_manager

DAY = 86400
PREFIX, DOMAIN = os.environ["FLOCKYARD_SECRETS"], os.environ["FLOCKYARD_DOMAIN"]
TRUSTED_KEYS = Path("/etc/condor/passwords.d")
# The collector signs with the workers' key but must not trust it: every worker holds it.
SIGNING_KEYS = Path("/run/flockyard/keys")
MINTED = Path("/run/flockyard/minted")
GUESTS = Path("/etc/condor/config.d/90-flockyard-guests.conf")


def store(secret: str, content: dict[str, Any], request: str) -> None:
    text = json.dumps({"version": 1, **content})
    secrets_manager(
        "PutSecretValue", SecretId=secret, SecretString=text, ClientRequestToken=request
    )


def read_keys() -> Any:
    return json.loads(secrets_manager("GetSecretValue", SecretId=PREFIX + "keys")["SecretString"])


def install_keys() -> None:
    try:
        keys = read_keys()
    except AwsError as error:
        if "ResourceNotFoundException" not in str(error):
            raise
        # Under a fixed request id, a second attempt is refused and cannot replace the first.
        fresh = {"pool": secrets.token_hex(32), "drain": secrets.token_hex(32)}
        store(PREFIX + "keys", fresh, "flockyard-first-keys-of-this-pool")
        keys = read_keys()
    (TRUSTED_KEYS / "POOL").write_text(keys["pool"])
    (SIGNING_KEYS / "drain").write_text(keys["drain"])


def mint(identity: str, days: int, *scopes: str, key: str = "POOL") -> str:
    command = ["condor_token_create", "-identity", f"{identity}@{DOMAIN}", "-key", key]
    command += ["-lifetime", str(days * DAY)]
    for scope in ("READ", *scopes):
        command += ["-authz", scope]
    folder = TRUSTED_KEYS if key == "POOL" else SIGNING_KEYS
    environment = {**os.environ, "_CONDOR_SEC_PASSWORD_DIRECTORY": str(folder)}
    return subprocess.check_output(command, env=environment, text=True).strip()


def content_for(holder: str) -> dict[str, str]:
    if holder == "worker":
        drain_key = (SIGNING_KEYS / "drain").read_text()
        return {"token": mint(holder, 30, "ADVERTISE_STARTD"), "drain_key": drain_key}
    if holder == "autoscaler":
        drain_token = mint(holder, 30, "ADMINISTRATOR", key="drain")
        return {"token": mint(holder, 30, "ADVERTISE_MASTER"), "drain_token": drain_token}
    # A home or a site cannot fetch a new token by itself.
    if holder.startswith("site-"):
        return {"token": mint(holder, 365, "ADVERTISE_MASTER", "ADVERTISE_STARTD")}
    return {"token": mint(holder, 365, "ADVERTISE_SCHEDD")}


def holders() -> dict[str, str]:
    """Each identity that the deployment has declared a secret for, with that secret's ARN."""
    found = {}
    query: dict[str, Any] = {"Filters": [{"Key": "name", "Values": [PREFIX]}], "MaxResults": 100}
    while True:
        page = secrets_manager("ListSecrets", **query)
        for secret in page["SecretList"]:
            holder = secret["Name"].removeprefix(PREFIX)
            is_guest = holder.startswith(("home-", "site-")) and holder.replace("-", "").isalnum()
            if secret["Name"].startswith(PREFIX) and (
                is_guest or holder in ("worker", "autoscaler")
            ):
                found[holder] = secret["ARN"]
        if not page.get("NextToken"):
            return found
        query["NextToken"] = page["NextToken"]


def admit(declared: list[str]) -> None:
    text = ""
    for kind in ("home", "site"):
        identities = (f"{each}@{DOMAIN}" for each in declared if each.startswith(f"{kind}-"))
        text += f"FLOCKYARD_{kind.upper()}S = {', '.join(identities)}\n"
    if not GUESTS.exists() or GUESTS.read_text() != text:
        GUESTS.write_text(text)
        GUESTS.chmod(0o644)
        if subprocess.call(["systemctl", "is-active", "--quiet", "condor"]) == 0:
            subprocess.check_call(["systemctl", "reload", "condor"])


def main() -> None:
    os.umask(0o077)
    SIGNING_KEYS.mkdir(parents=True, exist_ok=True)
    MINTED.mkdir(exist_ok=True)
    if not (SIGNING_KEYS / "drain").exists():
        install_keys()
    declared = holders()
    admit(sorted(declared))
    for holder, arn in declared.items():
        # By ARN, which is new when a secret is deleted and declared again.
        mark = MINTED / arn.rpartition("/")[2]
        if not mark.exists() or time.time() - mark.stat().st_mtime > DAY:
            store(arn, content_for(holder), str(uuid.uuid4()))
            mark.touch()
            print(f"minted a token for {holder}")


if __name__ == "__main__":
    main()
