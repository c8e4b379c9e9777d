"""The few AWS calls that a machine makes, with the standard library alone.

Images need no AWS tools for this: cloud-init brings Python 3.9 or later. The file is part of the
user data, which is limited to 16 KB.
"""

import hashlib
import hmac
import json
import os
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import Any

METADATA = "http://169.254.169.254/latest/"


class AwsError(OSError):
    pass


def _send(method: str, url: str, headers: dict[str, str], body: bytes = b"") -> Any:
    request = urllib.request.Request(url, body or None, headers, method=method)
    try:
        return urllib.request.urlopen(request, timeout=30)
    except urllib.error.HTTPError as error:
        raise AwsError(f"{url}: {error.code} {error.read(300).decode(errors='replace')}") from None


def metadata(path: str) -> str:
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    token = {"X-aws-ec2-metadata-token": _send("PUT", METADATA + "api/token", lifetime).read()}
    return str(_send("GET", METADATA + "meta-data/" + path, token).read().decode())


def _call(method: str, service: str, path: str, body: bytes, extra: dict[str, str]) -> Any:
    """Send a request under the instance's role, signed by Signature Version 4."""
    roles = "iam/security-credentials/"
    role = json.loads(metadata(roles + metadata(roles).strip()))
    region = os.environ["FLOCKYARD_REGION"]
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    path, digest = urllib.parse.quote(path), hashlib.sha256(body).hexdigest()
    headers = {
        "host": f"{service}.{region}.amazonaws.com",
        "x-amz-content-sha256": digest,
        "x-amz-date": now,
        "x-amz-security-token": role["Token"],
        **extra,
    }
    signed = ";".join(sorted(headers))
    lines = [f"{name}:{headers[name]}" for name in sorted(headers)]
    request = "\n".join([method, path, "", *lines, "", signed, digest])
    scope = f"{now[:8]}/{region}/{service}/aws4_request"
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"
    key = f"AWS4{role['SecretAccessKey']}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={role['AccessKeyId']}/{scope}, "
        f"SignedHeaders={signed}, Signature={key.hex()}"
    )
    return _send(method, f"https://{headers['host']}{path}", headers, body)


def s3(method: str, name: str, body: bytes = b"") -> Any:
    return _call(method, "s3", f"/{name}", body, {"content-type": "text/plain"} if body else {})


def secrets_manager(action: str, **arguments: Any) -> Any:
    headers = {
        "content-type": "application/x-amz-json-1.1",
        "x-amz-target": f"secretsmanager.{action}",
    }
    return json.load(_call("POST", "secretsmanager", "/", json.dumps(arguments).encode(), headers))


def main(command: str, name: str, field: str = "") -> None:
    """metadata PATH | get BUCKET/KEY | put BUCKET/KEY | secret NAME [FIELD]"""
    if command == "metadata":
        print(metadata(name))
    elif command == "get":
        response = s3("GET", name)
        while chunk := response.read(1 << 20):
            sys.stdout.buffer.write(chunk)
        if response.length:
            raise AwsError(f"the download lacks its last {response.length} bytes")
    elif command == "put":
        s3("PUT", name, sys.stdin.buffer.read())
    else:
        text = secrets_manager("GetSecretValue", SecretId=name)["SecretString"]
        sys.stdout.write(json.loads(text)[field] if field else text)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"{' '.join(sys.argv[1:3])}: {error}")
