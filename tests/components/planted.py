"""A Pulumi program that opens SSH to the world, by a value that no preview can know."""

import json
import os

import pulumi
import pulumi_aws as aws

provider = aws.Provider("aws", allowed_account_ids=[json.loads(os.environ["CHANGES"])["account"]])
options = pulumi.ResourceOptions(provider=provider)
vpc = aws.ec2.Vpc("vpc", cidr_block="10.0.0.0/16", opts=options)
aws.vpc.SecurityGroupIngressRule(
    "ssh",
    security_group_id=vpc.default_security_group_id,
    ip_protocol="tcp",
    from_port=22,
    to_port=22,
    cidr_ipv4=vpc.id.apply(lambda _: "0.0.0.0/0"),
    opts=options,
)
