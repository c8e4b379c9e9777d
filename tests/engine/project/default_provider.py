"""A program with no provider of its own, which adopts a resource by its id."""

import json
import os

import pulumi_aws as aws

made = aws.ec2.Vpc("vpc", cidr_block="10.1.0.0/16")
adopted = aws.ec2.Vpc.get("adopted", made.id)
aws.ec2.Subnet("subnet", vpc_id=adopted.id, cidr_block=json.loads(os.environ["CHANGES"])["block"])
