"""Pulumi components that let an HTCondor pool borrow machines."""

from flockyard.spec.catalog import InstanceType
from flockyard.spec.environment import Environment, load_environment
from flockyard.spec.pool import Policy
from flockyard.spec.release import CollectorSpec, Image, Installer, Script, WorkersSpec
from flockyard.spec.settings import Budget, Intervals, Limit
from pulumi_flockyard.autoscaler import Autoscaler
from pulumi_flockyard.collector import Collector
from pulumi_flockyard.flocking import FlockingTarget
from pulumi_flockyard.network import Network
from pulumi_flockyard.pool import Pool
from pulumi_flockyard.workers import Workers

__all__ = [
    "Autoscaler",
    "Budget",
    "Collector",
    "CollectorSpec",
    "Environment",
    "FlockingTarget",
    "Image",
    "Installer",
    "InstanceType",
    "Intervals",
    "Limit",
    "Network",
    "Policy",
    "Pool",
    "Script",
    "Workers",
    "WorkersSpec",
    "load_environment",
]
