"""The real Pulumi engine, run with no plugin download and no account."""

# The module whose `Provider` stands in for each of Pulumi's plugins.
PROVIDERS = {
    "aws": "flockyard.lab.engine.provider",
    "kubernetes": "flockyard.lab.sites.kubernetes_provider",
    "openstack": "flockyard.lab.sites.openstack_provider",
}
