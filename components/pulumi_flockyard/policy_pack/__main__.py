"""Started by the Pulumi engine, which asks about each resource before it makes or changes it."""

from pulumi_policy import EnforcementLevel, PolicyPack

from pulumi_flockyard.policy_pack.policies import policies

PolicyPack("flockyard", policies(), EnforcementLevel.MANDATORY)
