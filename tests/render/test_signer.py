"""The boot scripts' own signer, against botocore's."""

import importlib.util
import json

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.environments import ROOT

ROLE = {"AccessKeyId": "ASIAEXAMPLE", "SecretAccessKey": "example/secret", "Token": "a+b/c="}


@pytest.mark.parametrize(
    ("method", "service", "path", "body"),
    [
        ("GET", "s3", "/bucket/set-up (2)+é~.msi", b""),
        ("PUT", "s3", "/bucket/logs/i-1.log", b"text"),
        ("POST", "secretsmanager", "/", b"{}"),
    ],
)
def test_a_request_is_signed_as_botocore_signs_it(monkeypatch, method, service, path, body):
    spec = importlib.util.spec_from_file_location("aws", ROOT / "scripts/node/linux/aws.py")
    aws = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(aws)
    monkeypatch.setenv("FLOCKYARD_REGION", "eu-west-1")
    aws.metadata = lambda _: json.dumps(ROLE)
    aws._send = lambda method, url, headers, body: (url, headers)
    url, headers = aws._call(method, service, path, body, {"content-type": "text/plain"})

    signature = headers.pop("authorization").rpartition("Signature=")[2]
    request = AWSRequest(method, url, headers, body)
    request.context["timestamp"] = headers["x-amz-date"]
    kind = S3SigV4Auth if service == "s3" else SigV4Auth
    signer = kind(Credentials(*ROLE.values()), service, "eu-west-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert signature == signer.signature(text, request)
