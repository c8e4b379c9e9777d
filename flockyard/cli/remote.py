"""How the command line reaches a deployed pool: under IAM, never through HTCondor."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from flockyard.autoscaler import replies
from flockyard.lab.aws.world import ACCOUNT as LAB_ACCOUNT
from flockyard.spec import names
from flockyard.spec.environment import find_environment, load_environment, load_settings, pool_name
from flockyard.spec.errors import UserError
from flockyard.spec.manifest import Manifest
from flockyard.spec.settings import Settings

# Longer than the function's own time limit.
INVOKING = Config(connect_timeout=10, read_timeout=130, retries={"mode": "standard"})


@contextmanager
def aws_errors(doing: str, missing: str | None = None) -> Iterator[None]:
    """Turn what AWS refuses into a message. `missing` is the one for a thing that is not there."""
    try:
        yield
    except NoCredentialsError:
        raise UserError(
            "no AWS credentials were found: run `aws configure`, or set AWS_PROFILE. "
            "To try Flockyard without an account, run `flockyard lab up`"
        ) from None
    except (BotoCoreError, ClientError) as error:
        code = error.response["Error"].get("Code") if isinstance(error, ClientError) else None
        if missing and code in ("ResourceNotFoundException", "NoSuchBucket", "NoSuchKey"):
            raise UserError(missing) from None
        raise UserError(f"could not {doing}: {error}") from None


@dataclass(frozen=True)
class Deployment:
    name: str
    settings: Settings
    folder: Path
    project: Path
    """The folder of Pulumi.yaml."""
    stack: str

    @cached_property
    def session(self) -> boto3.Session:
        return boto3.Session(region_name=self.settings.needed_aws().region)

    @property
    def bucket(self) -> str | None:
        aws = self.settings.aws
        return names.bucket(self.name, aws.account, aws.region) if aws else None

    @property
    def region(self) -> str | None:
        return self.settings.aws.region if self.settings.aws else None

    @property
    def state_folder(self) -> Path:
        return Path(self.settings.state_folder or f"/var/lib/flockyard/{self.name}")

    @property
    def _not_deployed(self) -> str:
        remedy = f"run `pulumi up -s {self.stack}`"
        return f"the pool {self.name} is not deployed in {self.region}: {remedy}"

    def made_state_folder(self) -> Path:
        folder = self.state_folder
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"{folder}: {error.strerror}: create it, or set `state_folder`"
            ) from None
        return folder

    def manifest(self) -> Manifest:
        """The pool as it was deployed, which the files may have moved on from, if it has AWS."""
        if self.bucket is None:
            from flockyard.render.manifest import manifest_without_aws

            return manifest_without_aws(load_environment(self.folder))
        with aws_errors("read the pool's manifest", self._not_deployed):
            found = self.session.client("s3").get_object(Bucket=self.bucket, Key=names.MANIFEST_KEY)
            # In a rollback, the code that wrote it is newer than this.
            return Manifest.model_validate_json(found["Body"].read(), extra="ignore")

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        is_service = self.settings.autoscaler == "service"
        answer = self._ask_service(request) if is_service else self._invoke(request)
        if "error" in answer:
            raise UserError(answer["error"])
        return answer

    def _invoke(self, request: dict[str, Any]) -> dict[str, Any]:
        function = names.function(self.name)
        with aws_errors("invoke the autoscaler", self._not_deployed):
            response = self.session.client("lambda", config=INVOKING).invoke(
                FunctionName=function, Payload=json.dumps(request).encode()
            )
            answer: dict[str, Any] = json.load(response["Payload"])
        if "FunctionError" in response:
            cause = answer.get("errorMessage")
            raise UserError(f"the autoscaler failed ({cause}): its log is /aws/lambda/{function}")
        return replies.unpacked(answer, self._invoke)

    def _ask_service(self, request: dict[str, Any]) -> dict[str, Any]:
        if sys.platform != "linux" or not os.access(self.state_folder, os.W_OK):
            raise UserError(
                f"this pool's autoscaler is a service, with no state in {self.state_folder}: "
                "run this where `flockyard autoscale` runs, as the same user"
            )
        from flockyard.autoscaler.runtime.service import answer

        with aws_errors("read the pool"):
            return answer(request, self.bucket, self.state_folder, self.region)


def connect(env: str) -> Deployment:
    folder = locate(env)
    settings = load_settings(folder)
    if not settings.aws:
        if settings.own_collector:
            return _in_its_project(folder, settings)
        raise UserError(
            f"{folder / 'settings.yaml'} has neither `aws` nor `own_collector`: no pool"
        )
    deployment = reach(env)
    with aws_errors("use your AWS credentials"):
        account = deployment.session.client("sts").get_caller_identity()["Account"]
    if account != settings.aws.account:
        raise UserError(
            f"your AWS credentials are for account {account}, but {folder / 'settings.yaml'} "
            f"names {settings.aws.account}: choose others, as with AWS_PROFILE"
        )
    return deployment


def reach(env: str) -> Deployment:
    """If it is the lab's, this process takes the lab's clouds and Pulumi for the user's own."""
    folder = locate(env)
    settings = load_settings(folder)
    is_lab = is_the_labs(settings) if settings.aws else env == "lab"
    if not is_lab or "AWS_ENDPOINT_URL" in os.environ:
        return _in_its_project(folder, settings)
    from flockyard.lab.access import running_lab

    lab = running_lab()
    os.environ.clear()
    os.environ.update(lab.env)
    settings = load_settings(lab.environment)
    name = pool_name(lab.environment, settings)
    return Deployment(name, settings, lab.environment, lab.project, lab.stack)


def _in_its_project(folder: Path, settings: Settings) -> Deployment:
    project, stack = folder.resolve().parent.parent, folder.resolve().name
    return Deployment(pool_name(folder, settings), settings, folder, project, stack)


def is_the_labs(settings: Settings) -> bool:
    return settings.aws is not None and settings.aws.account == LAB_ACCOUNT


def locate(env: str) -> Path:
    try:
        return find_environment(env)
    except UserError:
        if env != "lab":
            raise
    from flockyard.lab.access import running_lab  # It runs from any folder, and so must this.

    return running_lab().environment


def ask(env: str, request: dict[str, Any]) -> dict[str, Any]:
    return connect(env).ask(request)
