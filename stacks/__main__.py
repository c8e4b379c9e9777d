"""Deploys the environment that has the stack's name."""

from pathlib import Path

import pulumi
import pulumi_aws as aws

from pulumi_flockyard import Pool, load_environment

environment = load_environment(Path(__file__).parent.parent / "environments" / pulumi.get_stack())
place = environment.settings.aws
provider = aws.Provider("aws", region=place.region, allowed_account_ids=[place.account])
pool = Pool(
    environment.name, environment=environment, opts=pulumi.ResourceOptions(providers=[provider])
)

pulumi.export("collector_address", pool.collector.address)
pulumi.export("firewall_addresses", pool.collector.firewall_addresses)
pulumi.export("alarm_topic", pool.autoscaler.alarm_topic)
pulumi.export("autoscaler_policy", pool.autoscaler.policy_arn)
