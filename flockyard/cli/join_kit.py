"""`flockyard join-kit`, and `store-tokens` for a pool that has no collector to mint them."""

import json
import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from flockyard.cli.arguments import Env, Out
from flockyard.cli.folders import write_files
from flockyard.spec import names
from flockyard.spec.errors import UserError

if TYPE_CHECKING:
    from flockyard.cli.remote import Deployment

PATIENCE_SECONDS = 600


def join_kit(
    env: Env,
    home: Annotated[str, typer.Argument(help="A name under `homes` or `sites`.")],
    out: Out,
) -> None:
    """Write the kit with which a home joins the pool. It holds the home's token."""
    from flockyard.cli.remote import connect
    from flockyard.render.join_kit import TOKEN_FILE, kit_files, site_kit

    deployment, home = connect(env), home.lower()
    manifest = deployment.manifest()
    if site := manifest.sites.get(home):
        files = site_kit(manifest.pool, manifest.collector_public, home, site)
        minted = _token(deployment, home, names.site_identity(home))
        write_files(out, files | {TOKEN_FILE: f"{minted}\n"}, secret=[TOKEN_FILE])
        print(f"Wrote the kit to {out}. It holds a token, so hand it over as you would a password.")
        return
    if manifest.pool.own_collector:
        if home not in deployment.settings.homes:
            raise UserError(f"settings.yaml has no home {home}: it has {_homes(deployment)}")
        token, advice = {}, "Run its mint script on your central manager: see README.txt."
    else:
        token = {TOKEN_FILE: f"{_token(deployment, home, names.home_identity(home))}\n"}
        advice = "It holds a token, so hand it over as you would a password."
    files = kit_files(manifest.pool, home, manifest.collector_public, manifest.firewall_addresses)
    write_files(out, files | token, secret=[TOKEN_FILE])
    print(f"Wrote the kit to {out}. {advice}")


def store_tokens(env: Env) -> None:
    """Store what the kit's mint script printed, from standard input. For `own_collector` only."""
    from flockyard.cli.minted import LONGEST, secrets_from
    from flockyard.cli.remote import aws_errors, connect

    deployment = connect(env)
    if not deployment.manifest().pool.own_collector:
        raise UserError("this pool has no `own_collector`: its collector stores the tokens itself")
    client = deployment.session.client("secretsmanager")
    for holder, text in secrets_from(sys.stdin.buffer.read(LONGEST), deployment.name).items():
        secret = names.secret(deployment.name, holder)
        with aws_errors(f"write the secret {secret}"):
            client.put_secret_value(SecretId=secret, SecretString=text)
    print("Stored the tokens. They last a year.")


def _homes(deployment: "Deployment") -> str:
    return ", ".join(deployment.settings.homes) or "none"


def _token(deployment: "Deployment", home: str, holder: str) -> str:
    from flockyard.cli.remote import aws_errors

    client = deployment.session.client("secretsmanager")
    secret = names.secret(deployment.name, holder)
    known = _homes(deployment)
    missing = f"no home {home} is deployed (settings.yaml has {known}): add it, and run `pulumi up`"
    deadline = time.monotonic() + PATIENCE_SECONDS
    with aws_errors(f"read the secret {secret}", missing):

        def is_minted() -> bool:
            return bool(client.describe_secret(SecretId=secret).get("VersionIdsToStages"))

        if not is_minted():
            print("Waiting for the collector to mint the token...", file=sys.stderr)
        while not is_minted():
            if time.monotonic() > deadline:
                raise UserError("the collector has minted no token: see `flockyard logs ENV`")
            time.sleep(1)
        return str(json.loads(client.get_secret_value(SecretId=secret)["SecretString"])["token"])
