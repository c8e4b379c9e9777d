"""A lab with a cluster and nothing else, as its administrator and its cloud's would use it."""

import re
import shutil
import subprocess

from flockyard.lab.access import running_lab
from flockyard.lab.sites.openstack_site import records, site
from tests.cluster.campus import changes
from tests.environments import change
from tests.lab.harness import Lab, wait_for

CONTROLLER, LOGIN = "campus-controller", "campus-login"
FIRST, SECOND = "campus-main-1", "campus-main-2"
UP = ("up", "--yes", "--skip-preview")


class Campus(Lab):
    def __init__(self, folder):
        super().__init__(folder, parts=())

    def change(self, release=None, settings=None):
        for folder in (self.environment, self.client.folder.environment):
            change(folder, **changes(release, settings))

    def apply(self, release=None, settings=None):
        self.change(release, settings)
        return self.pulumi(*UP).stdout

    def refused(self, release=None, settings=None):
        """What Pulumi says of a change that it does not make. The files are put back."""
        deployed = self.client.folder.environment
        change(deployed, **changes(release, settings))
        done = self.pulumi(*UP, check=False)
        shutil.copytree(self.environment, deployed, dirs_exist_ok=True)
        assert done.returncode, done.stdout
        return done.stdout

    def machines(self):
        live = self.client.describe().live
        return {machine.name: machine.started for machine in live if machine.role == "site"}

    def servers(self):
        with records(self.client.folder) as held:
            return {server["name"]: server for server in held.of("Instance")}

    def set_status(self, name, status):
        with records(self.client.folder) as held:
            held.of("Instance", name=name)[0]["status"] = status
            self.client.ask(site(self.client.folder, held))
        wait_for(lambda: name not in self.machines())

    def upload(self, name, ids):
        with records(self.client.folder) as held:
            held[name] = {"kind": "Image", "id": name, "name": name, "ids": ids}

    def snapshot(self, *options):
        said = self.flockyard("snapshot-volume", "lab", "campus", *options).stdout
        return re.match(r"Took the snapshot (.*)\.", said)[1]

    def sbatch(self, script, *options):
        command = f"sbatch --parsable {' '.join(options)}"
        return self.sh(LOGIN, command, stdin=f"#!/bin/sh\n{script}\n")

    def start_job(self, name):
        """It runs until `finish`, and notes each of its starts."""
        script = f"echo began >>{name}; until [ -e {name}.end ]; do sleep 0.5; done"
        job = self.sbatch(f"{script}; echo ended >>{name}")
        wait_for(lambda: self.sh(LOGIN, f"cat {name}", check=False) == "began")
        return job

    def finish(self, name):
        self.sh(LOGIN, f"touch {name}.end")
        return wait_for(lambda: "ended" in (said := self.sh(LOGIN, f"cat {name}")) and said.split())

    def node(self):
        """The first one's state and reason."""
        return self.sh(LOGIN, f"sinfo -h -n {FIRST} -o '%T %E'", root=True, check=False)

    def new_key(self, name):
        key = self.folder / name
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        return key, key.with_suffix(".pub").read_text().strip()

    def ssh(self, machine, command, *options, user="admin", key=""):
        """By address, as a person would. Other machines are reached through the login machine."""
        with records(self.client.folder) as held:
            target = login = held.of("FloatingIp")[0]["address"]
        options = [*options, "-oBatchMode=yes", "-oStrictHostKeyChecking=accept-new", "-q"]
        if machine != LOGIN:
            target = next(m.address for m in self.client.describe().live if m.name == machine)
            options.append(f"-oProxyCommand=ssh {' '.join(options)} -W %h:%p {user}@{login}")
        variables = running_lab(self.client.folder).env | {"FLOCKYARD_LAB_KEY": str(key)}
        line = ["ssh", *options, f"{user}@{target}", command]
        done = subprocess.run(line, env=variables, stdout=subprocess.PIPE, text=True, timeout=300)
        return "refused" if done.returncode else done.stdout.strip()
