"""How a site's agent submits pilots to Slurm."""

from typing import Annotated

from flockyard.spec.values import Line, Model, Name, matching

SlurmName = Annotated[str, matching(r"\w[\w.,+-]{0,99}", "use letters, digits and _ . , + -")]


class SlurmSite(Model):
    cluster: Name | None = None  # One of the environment's `clusters`.
    partition: SlurmName | None = None
    account: SlurmName | None = None
    qos: SlurmName | None = None
    tarball: Line | None = None
