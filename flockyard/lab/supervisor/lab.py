"""The running lab: makes the machines, the functions and the firewall follow the AWS account."""

import socket
import ssl
import threading
from collections.abc import Iterable
from dataclasses import replace
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import boto3
import trustme
from moto.ec2.models.instance_types import INSTANCE_TYPES
from werkzeug import Request
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server

from flockyard.lab.aws.cloud import Cloud
from flockyard.lab.aws.gateway.handler import WholeAnswers
from flockyard.lab.aws.world import REGION, Instance, Subnet, all_egress
from flockyard.lab.folder import LabFolder
from flockyard.lab.network.hosts import (
    IPV6_ADDRESSES,
    METADATA_ADDRESS,
    OUTSIDE_GROUP,
    SERVICE_ADDRESSES,
    instance_host,
    service_names,
)
from flockyard.lab.protocol import Blueprint, Description, Fault, SetSite
from flockyard.lab.sites.openstack_api import Api
from flockyard.lab.sites.openstack_site import API
from flockyard.lab.supervisor.functions import Functions
from flockyard.lab.supervisor.machines.fleet import Fleet
from flockyard.lab.supervisor.machines.metadata import Metadata
from flockyard.lab.supervisor.router import Router
from flockyard.lab.supervisor.shared import SharedResources
from flockyard.spec.errors import UserError

# The kernel and the hypervisor keep the rest.
VISIBLE_MEMORY = 0.95
# A disk is in the host's memory, and a job may fill a worker's.
WORKER_DISK_GIB = 2


class Lab:
    def __init__(self, folder: LabFolder, on_host: socket.socket) -> None:
        self.folder = folder
        self._lock = threading.RLock()
        self._cloud: Cloud = Cloud(lambda function, event: self._functions.invoke(function, event))
        authority, owner = trustme.CA(), folder.path.stat()
        self.shared = SharedResources(
            scratch=folder.scratch,
            cgroup=folder.cgroup(),
            logs=folder.logs,
            powershell=folder.powershell,
            apptainer=folder.apptainer,
            uid=owner.st_uid,
            gid=owner.st_gid,
            authority=authority.cert_pem.bytes(),
            names=lambda: service_names(self._buckets()),
        )
        self._router = Router()
        self._sites: dict[str, SetSite] = {}
        self._functions: Functions = Functions(self.shared, self._cloud.credentials)
        self.fleet = Fleet(self.shared, self._cloud.power_off)

        # The same port in here as on the host, so that one endpoint serves both.
        address, port = on_host.getsockname()
        self._endpoint = f"http://{address}:{port}"
        keys = self._cloud.administrator
        openstack: dict[str, WSGIApplication] = {
            API: Api(folder, keys.secret_key, self.set_site).app
        }
        for listener in (on_host, socket.create_server((address, port))):
            _serve(listener, DispatcherMiddleware(self._cloud.app(), openstack))
        session = boto3.Session(keys.access_key, keys.secret_key, region_name=REGION)
        self._s3 = session.client("s3", endpoint_url=self._endpoint)
        _serve_under_real_names(self._cloud, authority)
        metadata = Metadata(self.fleet, self._cloud.credentials)
        _serve(socket.create_server((METADATA_ADDRESS, 80)), Request.application(metadata.answer))

    def step(self) -> None:
        with self._lock:
            self._cloud.tick()
            world = self._cloud.world()
            subnets = {subnet.id: subnet for subnet in world.subnets}
            instances = [
                _instance_blueprint(instance, subnets[instance.subnet])
                for instance in world.instances
                if instance.subnet in subnets
            ]
            at_sites = [each for site in self._sites.values() for each in site.machines]
            rules = [each for site in self._sites.values() for each in site.rules]
            self.fleet.follow([*at_sites, *instances])
            self._functions.follow(world)
            machines = self.fleet.machines
            self._router.enforce(
                [*(machine.blueprint.host for machine in machines), *self._functions.hosts()],
                replace(world, rules=(*world.rules, *rules, all_egress(OUTSIDE_GROUP))),
                [machine.blueprint.host.address for machine in machines if machine.partitioned],
            )
            self._functions.run_schedules(world)

    def describe(self) -> Description:
        with self._lock:
            return Description(
                endpoint=self._endpoint,
                administrator=self._cloud.administrator,
                machines=tuple(self.fleet.records()),
            )

    def set_site(self, request: SetSite) -> None:
        with self._lock:
            self._sites[request.name] = request
            self.fleet.switch_on_again(request.machines)
            self.step()

    def fault(self, request: Fault) -> None:
        with self._lock:
            match request.machine, request.kind:
                case "autoscaler", "partition":
                    self._functions.stop()
                case "autoscaler", "heal":
                    self._functions.restore()
                case "autoscaler", _:
                    raise UserError("The autoscaler is no machine: `partition` or `heal` it.")
                case _:
                    self.fleet.fault(request.kind, request.machine)
            self.step()

    def save_logs(self) -> None:
        with self._lock:
            for machine in self.fleet.machines:
                machine.save_logs()

    def _buckets(self) -> list[str]:
        return [bucket["Name"] for bucket in self._s3.list_buckets()["Buckets"]]


def _instance_blueprint(instance: Instance, subnet: Subnet) -> Blueprint:
    is_collector = instance.tags.get("flockyard:role") == "collector"
    size = INSTANCE_TYPES[instance.type]
    return Blueprint(
        id=instance.id,
        name="collector" if is_collector else instance.id,
        role="collector" if is_collector else "worker",
        hostname=f"ip-{instance.private_address.replace('.', '-')}.ec2.internal",
        host=instance_host(instance, subnet),
        cores=size["VCpuInfo"]["DefaultVCpus"],
        memory_mb=int(size["MemoryInfo"]["SizeInMiB"] * VISIBLE_MEMORY),
        disk_gib=20 if is_collector else WORKER_DISK_GIB,
        user_data=instance.user_data,
        gpus=sum(gpu["Count"] for gpu in size.get("GpuInfo", {}).get("Gpus", ())),
        instance=instance,
    )


def _serve(
    listener: socket.socket, app: WSGIApplication, tls: ssl.SSLContext | None = None
) -> None:
    with listener:
        address, port, *_ = listener.getsockname()
        server = make_server(
            address, port, app, threaded=True, request_handler=WholeAnswers, fd=listener.fileno()
        )
    if tls:
        # Shaking hands on accepting would let one partitioned machine hold up all the others.
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        server.ssl_context = tls
    threading.Thread(target=server.serve_forever, daemon=True).start()


def _serve_under_real_names(cloud: Cloud, authority: trustme.CA) -> None:
    domains = ["", f"{REGION}.", "s3.", f"s3.{REGION}."]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    names = [f"*.{REGION}.api.aws", *(f"*.{domain}amazonaws.com" for domain in domains)]
    authority.issue_cert(*names).configure_cert(tls)
    # The firewall filters by address, so an address must answer for its own service alone.
    addresses = [*SERVICE_ADDRESSES.items(), *IPV6_ADDRESSES.items()]
    apps = {address: cloud.app({service}) for service, address in addresses}

    def by_address(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        return apps[environ["werkzeug.socket"].getsockname()[0]](environ, respond)

    for family in (socket.AF_INET, socket.AF_INET6):
        _serve(socket.create_server(("", 443), family=family), by_address, tls)
