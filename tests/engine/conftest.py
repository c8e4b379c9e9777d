"""The lab's AWS, reached by real boto3 clients in this process, with no socket."""

import base64
import io
import json
from urllib.parse import urlsplit

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from urllib3 import HTTPResponse
from werkzeug.test import Client

from flockyard.lab.aws.world import REGION, Outcome

SESSION = boto3.Session(region_name=REGION)


class Account:
    def __init__(self):
        from flockyard.lab.aws.cloud import Cloud

        self.invoke = lambda function, payload: Outcome(payload)
        self.cloud = Cloud(lambda function, payload: self.invoke(function, payload))

    def client(self, service, credentials=None, services=None, **config):
        credentials = credentials or self.cloud.administrator
        client = SESSION.client(
            service,
            aws_access_key_id=credentials.access_key,
            aws_secret_access_key=credentials.secret_key,
            aws_session_token=credentials.token,
            config=Config(retries={"total_max_attempts": 1}, **config),
        )
        app = self.cloud.app(services)
        client.meta.events.register("before-send", lambda request, **_: _send(app, request))
        return client

    def role(self, *statements, name="role", service="ec2", **arguments):
        iam = self.client("iam")
        principal = {"Service": f"{service}.amazonaws.com"}
        trust = self.policy({"Action": "sts:AssumeRole", "Principal": principal})
        iam.create_role(RoleName=name, AssumeRolePolicyDocument=trust, **arguments)
        if statements:
            iam.put_role_policy(
                RoleName=name, PolicyName="p", PolicyDocument=self.policy(*statements)
            )
        return self.cloud.credentials(name)

    def policy(self, *statements):
        listed = [{"Effect": "Allow", **statement} for statement in statements]
        return json.dumps({"Version": "2012-10-17", "Statement": listed})

    def subnet(self):
        ec2 = self.client("ec2")
        vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        made = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24", AvailabilityZone=f"{REGION}a")
        return made["Subnet"]["SubnetId"]

    def group(self, name="workers", user_data=b"boot", template=None, **arguments):
        ec2 = self.client("ec2")
        data = {
            "ImageId": ec2.describe_images()["Images"][0]["ImageId"],
            "InstanceType": "c7i.large",
            "UserData": base64.b64encode(user_data).decode(),
        }
        ec2.create_launch_template(
            LaunchTemplateName=name, LaunchTemplateData=data | (template or {})
        )
        if "AvailabilityZones" not in arguments:
            arguments["VPCZoneIdentifier"] = self.subnet()
        self.client("autoscaling").create_auto_scaling_group(
            AutoScalingGroupName=name,
            LaunchTemplate={"LaunchTemplateName": name},
            **{"MinSize": 0, "MaxSize": 4, "NewInstancesProtectedFromScaleIn": True} | arguments,
        )
        self.cloud.tick()

    def running(self):
        return [instance.id for instance in self.cloud.world().instances]


def _send(app, request):
    url = urlsplit(request.url)
    headers = {k: v.decode() if isinstance(v, bytes) else v for k, v in request.headers.items()}
    body = request.body.read() if hasattr(request.body, "read") else request.body
    answer = Client(app).open(
        f"{url.path}?{url.query}",
        base_url=f"https://{url.netloc}",
        method=request.method,
        headers=headers,
        data=body,
        environ_overrides={"wsgi.input_terminated": True},  # as a server does for a chunked body
    )
    raw = HTTPResponse(io.BytesIO(answer.data), preload_content=False)
    return AWSResponse(request.url, answer.status_code, dict(answer.headers), raw)


@pytest.fixture
def account():
    return Account()
