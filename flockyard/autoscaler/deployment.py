"""Connects an autoscaler to one deployed pool."""

from pathlib import Path

import boto3
from botocore.config import Config
from pydantic import ValidationError

from flockyard.autoscaler import tokens
from flockyard.autoscaler.autoscaler import Autoscaler
from flockyard.autoscaler.condor_calls import Target
from flockyard.autoscaler.condor_client import Client
from flockyard.autoscaler.planning import Planning
from flockyard.autoscaler.store import Bucket, Folder, Store
from flockyard.autoscaler.timing import Timing
from flockyard.backends.combined import Combined
from flockyard.backends.ec2 import Ec2
from flockyard.backends.sites import Sites
from flockyard.spec import names
from flockyard.spec.errors import UserError
from flockyard.spec.manifest import Manifest

# Every call is safe to make twice, and two tries must fit well inside the lease.
_DEADLINES = Config(
    connect_timeout=3, read_timeout=6, retries={"mode": "standard", "total_max_attempts": 2}
)


class Deployment:
    """With a folder it is a service outside the VPC; without one, the Lambda inside it."""

    def __init__(self, bucket: str, folder: Path | None = None, region: str | None = None) -> None:
        session = boto3.Session(region_name=region)
        s3 = session.client("s3", config=_DEADLINES)
        self._scaling = session.client("autoscaling", config=_DEADLINES)
        self._secrets = session.client("secretsmanager", config=_DEADLINES)
        self._name = bucket
        self._inside_vpc = folder is None
        self._connected: tuple[Target, Client, Autoscaler] | None = None
        self.bucket: Store = Bucket(s3, bucket)
        self.store: Store = (
            Folder(folder) if folder else Bucket(s3, bucket, names.AUTOSCALER_PREFIX)
        )
        self.planning = Planning()

    def manifest(self) -> Manifest:
        """Read afresh, since `pulumi up` may have changed it."""
        where = f"s3://{self._name}/{names.MANIFEST_KEY}"
        stored = self.bucket.read(names.MANIFEST_KEY)
        if stored is None:
            raise UserError(f"{where} is missing: run `pulumi up`")
        try:
            return Manifest.model_validate_json(stored.data)
        except ValidationError as error:
            fault = error.errors()[0]
            raise UserError(
                f"{where} is not of this release of Flockyard "
                f"({'.'.join(map(str, fault['loc']))}: {fault['msg']}): run `pulumi up`"
            ) from None

    def autoscaler(self, manifest: Manifest) -> Autoscaler:
        pool = manifest.pool.name
        collector = manifest.collector_private if self._inside_vpc else manifest.collector_public
        target = Target(pool, collector, self._inside_vpc)
        if self._connected is None or self._connected[0] != target:
            self.close()
            condor = Client(target, lambda: tokens.fetch(self._secrets, pool))
            backend = Combined(
                Ec2(self._scaling, pool),
                Sites(
                    condor,
                    {g.name: g for g in manifest.groups if g.site},
                    Timing(manifest.pool.intervals).stale_digest,
                    Timing(manifest.pool.intervals).stale_slot,
                ),
            )
            self._connected = (
                target,
                condor,
                Autoscaler(self.store, backend, condor, self.planning.plan),
            )
        return self._connected[2]

    def close(self) -> None:
        self.planning.close()
        if self._connected:
            self._connected[1].close()
