"""Deploys the environment that has the stack's name."""

from pathlib import Path

import pulumi

from pulumi_flockyard import Pool, load_environment

environment = load_environment(Path(__file__).parent.parent / "environments" / pulumi.get_stack())
pool = Pool(environment.name, environment=environment)

pulumi.export("collector_address", pool.collector.address)
pulumi.export("firewall_addresses", pool.collector.firewall_addresses)
pulumi.export("alarm_topic", pool.autoscaler.alarm_topic)
