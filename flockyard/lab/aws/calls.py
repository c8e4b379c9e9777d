"""Names the IAM action and resource of a request."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl

from moto.autoscaling.models import autoscaling_backends
from moto.secretsmanager.models import secretsmanager_backends
from werkzeug import Request

from flockyard.lab.aws.world import ACCOUNT, REGION

_INVOKE = re.compile(r"/2015-03-31/functions/(?:.*function:)?([^/:]+)[^/]*/invocations/?")
_BUCKET_HOST = re.compile(r"(.+)\.s3[.-](?:[\w-]+\.)?amazonaws\.com(?::\d+)?")
_OBJECT_ACTIONS = {
    "GET": "GetObject",
    "HEAD": "GetObject",
    "PUT": "PutObject",
    "POST": "PutObject",
    "DELETE": "DeleteObject",
}
_LISTING = {
    "continuation-token",
    "delimiter",
    "encoding-type",
    "fetch-owner",
    "list-type",
    "marker",
    "max-keys",
    "prefix",
    "start-after",
}


@dataclass(frozen=True)
class Call:
    """A call that the lab cannot name gets an action that only a wildcard allows."""

    action: str
    resource: str = "*"


def identify(service: str, request: Request) -> Call:
    if service == "s3":
        return _s3_call(request)
    if service == "lambda" and (match := _INVOKE.fullmatch(request.path)):
        return Call("lambda:InvokeFunction", _arn("lambda", f"function:{match[1]}"))
    if target := request.headers.get("X-Amz-Target"):
        return Call(f"{service}:{target.rpartition('.')[2]}", _secret(service, request))
    form = dict(parse_qsl(request.get_data(as_text=True))) | request.args.to_dict()
    action = form.get("Action", f"{request.method} {request.path}")
    if service == "autoscaling" and not action.startswith("Describe"):
        return Call(f"{service}:{action}", _group(form))
    return Call(f"{service}:{action}")


def _arn(service: str, resource: str) -> str:
    return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}"


def _s3_call(request: Request) -> Call:
    host = _BUCKET_HOST.fullmatch(request.host)
    path = host[1] + request.path if host else request.path[1:]
    bucket, _, key = path.partition("/")
    if key:
        part = "Tagging" if "tagging" in request.args else "Acl" if "acl" in request.args else ""
        action = _OBJECT_ACTIONS.get(request.method, request.method)
        return Call(f"s3:{action}{part}", f"arn:aws:s3:::{bucket}/{key}")
    listing = bucket and request.method in ("GET", "HEAD") and set(request.args) <= _LISTING
    action = "ListBucket" if listing else f"{request.method} {request.full_path}"
    return Call(f"s3:{action}", f"arn:aws:s3:::{bucket}")


def _secret(service: str, request: Request) -> str:
    body = request.get_json(force=True, silent=True)
    if service != "secretsmanager" or not isinstance(body, dict) or "SecretId" not in body:
        return "*"
    name = str(body["SecretId"])
    secrets = secretsmanager_backends[ACCOUNT][REGION].secrets
    return str(secrets[name].arn) if name in secrets else name


def _group(form: dict[str, str]) -> str:
    backend = autoscaling_backends[ACCOUNT][REGION]
    name = form.get("AutoScalingGroupName", "")
    for member in backend.describe_auto_scaling_instances([form.get("InstanceId", "")]):
        name = member.auto_scaling_group_name
    if group := backend.autoscaling_groups.get(name):
        return group.arn
    # An instance that is gone has no group to check, and AWS says that it was not found.
    return _arn("autoscaling", f"autoScalingGroup:*:autoScalingGroupName/{name}") if name else ""
