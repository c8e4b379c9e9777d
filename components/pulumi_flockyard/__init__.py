"""Pulumi components that let an HTCondor pool borrow machines."""

from pathlib import Path

from flockyard.spec.catalog import InstanceType
from flockyard.spec.cluster import ClusterSettings, ClusterSpec, Mount, Partition, User
from flockyard.spec.environment import Environment, load_environment
from flockyard.spec.equipment import Gpu
from flockyard.spec.flavor import Flavor
from flockyard.spec.kubernetes import KubernetesSite, Toleration
from flockyard.spec.pilots import PilotsSpec, Site
from flockyard.spec.pool import Policy, PoolSpec
from flockyard.spec.release import CollectorSpec, Image, Installer, Script, WorkersSpec
from flockyard.spec.settings import Budget, Intervals, Limit
from flockyard.spec.slurm import SlurmSite
from pulumi_flockyard.autoscaler import Autoscaler
from pulumi_flockyard.bootstrap import Bootstrap
from pulumi_flockyard.collector import Collector
from pulumi_flockyard.flocking import FlockingTarget
from pulumi_flockyard.kubernetes_pilots import KubernetesPilots
from pulumi_flockyard.network import Network
from pulumi_flockyard.pool import Pool
from pulumi_flockyard.slurm_cluster import SlurmCluster
from pulumi_flockyard.slurm_pilots import SlurmPilots
from pulumi_flockyard.workers import Workers

POLICY_PACK = Path(__file__).parent / "policy_pack"
"""The folder for Pulumi's `--policy-pack`."""

__all__ = [
    "POLICY_PACK",
    "Autoscaler",
    "Bootstrap",
    "Budget",
    "ClusterSettings",
    "ClusterSpec",
    "Collector",
    "CollectorSpec",
    "Environment",
    "Flavor",
    "FlockingTarget",
    "Gpu",
    "Image",
    "Installer",
    "InstanceType",
    "Intervals",
    "KubernetesPilots",
    "KubernetesSite",
    "Limit",
    "Mount",
    "Network",
    "Partition",
    "PilotsSpec",
    "Policy",
    "Pool",
    "PoolSpec",
    "Script",
    "Site",
    "SlurmCluster",
    "SlurmPilots",
    "SlurmSite",
    "Toleration",
    "User",
    "Workers",
    "WorkersSpec",
    "load_environment",
]
