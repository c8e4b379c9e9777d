"""A Packer template that bakes an image from the scripts that its workers boot with."""

import json

from flockyard.render.templates import Files, node_files
from flockyard.spec.release import DEFAULT_IMAGES, WorkersSpec

SCRIPTS = {"linux": ("bake.sh",), "windows": ("bake.ps1", "seal.ps1", "winrm.ps1")}
# The login and the root device, by a word in the image's name. The last fits the rest.
DISTRIBUTIONS = {
    "ubuntu": ("ubuntu", "/dev/sda1"),
    "debian": ("admin", "/dev/xvda"),
    "al20": ("ec2-user", "/dev/xvda"),
    "rocky": ("rocky", "/dev/sda1"),
    "": ("ec2-user", "/dev/sda1"),
}


def packer_files(name: str, bundle: str, workers: WorkersSpec, region: str) -> Files:
    """`bundle` is the path from these files to the workers' own. Every value is in the JSON file,
    where Packer takes text for text."""
    source = workers.image or DEFAULT_IMAGES[workers.os]
    user, root_device = "Administrator", "/dev/sda1"
    if workers.os == "linux":
        word = next(word for word in DISTRIBUTIONS if word in source.name.lower())
        user, root_device = DISTRIBUTIONS[word]
    values = {
        "name": name,
        "bundle": bundle,
        "region": region,
        "source_name": source.name,
        "source_owner": source.owner,
        "root_device": root_device,
        "user": user,
        "instance_type": workers.instance_types[0],
        "disk": workers.disk,
        "objects": workers.objects,
    }
    return {
        "image.auto.pkrvars.json": json.dumps(values, indent=2) + "\n",
        **node_files("images", "variables.pkr.hcl", "source.pkr.hcl"),
        **node_files(f"images/{workers.os}", "image.pkr.hcl", *SCRIPTS[workers.os]),
        **(node_files("linux", "aws.py") if workers.os == "linux" else {}),
    }
