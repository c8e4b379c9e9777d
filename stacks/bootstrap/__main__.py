"""Declares the state bucket, the key and CI's roles for the environment of the stack's name."""

from pathlib import Path

import pulumi
import pulumi_aws as aws

from flockyard.spec import names
from flockyard.spec.environment import load_settings, pool_name
from pulumi_flockyard import Bootstrap

folder = Path(__file__).resolve().parents[2] / "environments" / pulumi.get_stack()
settings, config = load_settings(folder), pulumi.Config()
pool, place = pool_name(folder, settings), settings.needed_aws()
provider = aws.Provider("aws", region=place.region, allowed_account_ids=[place.account])
partition = aws.get_partition(opts=pulumi.InvokeOptions(provider=provider)).partition
ours = f"arn:{partition}:iam::{place.account}:policy/{names.boundary(pool)}"
if not place.permissions_boundary:
    raise pulumi.RunError(
        f"{folder / 'settings.yaml'}: CI may make only roles that have a boundary. Under `aws`, "
        f'add `permissions_boundary: "{ours}"`, which this stack then makes, or name your own.'
    )
if place.permissions_boundary != ours and ":policy/flockyard_" in place.permissions_boundary:
    raise pulumi.RunError(
        f"{folder / 'settings.yaml'}: aws.permissions_boundary is another pool's: write {ours}"
    )
bootstrap = Bootstrap(
    pool,
    github=config.get("github"),
    gitlab=config.get("gitlab"),
    environment=folder.name,
    branch=config.get("branch") or "main",
    adopt_provider=bool(config.get_bool("adoptProvider")),
    permissions_boundary=None if place.permissions_boundary == ours else place.permissions_boundary,
    tags=place.tags,
    opts=pulumi.ResourceOptions(providers=[provider]),
)
for name, value in bootstrap.outputs.items():
    pulumi.export(name, value)
