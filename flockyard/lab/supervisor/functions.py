"""The Lambda service and its schedules: runtimes are kept warm, and added when all are busy."""

import io
import json
import shutil
import socket
import subprocess
import threading
import time
import uuid
import zipfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO

from flockyard.lab.aws.world import Credentials, Function, Outcome, World
from flockyard.lab.network.hosts import (
    OUTSIDE_ADDRESSES,
    Host,
    dual_stack_names,
    function_host,
    reserved_addresses,
)
from flockyard.lab.supervisor.machines.disk import Disk
from flockyard.lab.supervisor.programs import SCRIPTS, script
from flockyard.lab.supervisor.router import Link
from flockyard.lab.supervisor.shared import SharedResources
from flockyard.waiting import within

UID = 993
# What Lambda's Python has besides the standard library. Debian's botocore also needs requests.
PROVIDED: tuple[str, ...] = ("boto", "s3transfer", "jmespath", "dateutil", "urllib3", "six")
PROVIDED += ("requests", "certifi", "charset_normalizer", "idna")


def unpack(function: Function, shared: SharedResources) -> Disk:
    disk = Disk(shared.scratch, 1)
    disk.know(shared.names(), shared.authority)
    if function.ipv6:
        with (disk.root / "etc/hosts").open("a") as hosts:
            hosts.writelines(f"{address} {name}\n" for name, address in dual_stack_names())
    disk.write("/var/runtime/bootstrap.py", (SCRIPTS / "bootstrap.py").read_bytes())
    with (disk.root / "etc/passwd").open("a") as users:
        users.write(f"sbx_user1051:x:{UID}:{UID}::/home/sbx_user1051:/sbin/nologin\n")
    for package in (disk.root / "usr/lib/python3/dist-packages").iterdir():
        if not package.name.startswith(PROVIDED):
            shutil.rmtree(package) if package.is_dir() else package.unlink()
    shutil.rmtree(disk.root / "etc/condor")
    with zipfile.ZipFile(io.BytesIO(function.code)) as code:
        code.extractall(disk.root / "var/task")
    return disk


def failure(kind: str, message: str) -> Outcome:
    return Outcome(json.dumps({"errorType": kind, "errorMessage": message}).encode(), failed=True)


class Runtime:
    """One execution environment of a function."""

    def __init__(
        self,
        function: Function,
        credentials: Mapping[str, str],
        disk: Disk,
        link: Link,
        shared: SharedResources,
    ) -> None:
        self.function = function
        self._log: BinaryIO = shared.open_log(shared.logs / f"{_log_name(function)}.log")
        self._connection, theirs = socket.socketpair()
        variables = {**_variables(function), **function.environment, **credentials}
        command = ["nsenter", f"--net={link.namespace}", "unshare", "--kill-child"]
        command += ["--mount", "--pid", "--ipc"]
        command += script("enter.sh", "function", disk.root, shared.cgroup / "supervisor")
        # A change of user would cancel the signal that ends the runtime with its parent.
        command += ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
        command += ["--no-new-privs", "--pdeathsig=keep", "env", "--chdir=/var/task"]
        command += [f"/usr/bin/{function.runtime}", "-u", "/var/runtime/bootstrap.py"]
        with theirs:
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                env=variables,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,
            )

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, event: bytes) -> Outcome:
        request, started = str(uuid.uuid4()), time.time()
        self._log.write(f"START RequestId: {request}\n".encode())
        outcome = self._exchange({"event": event.decode(errors="replace")})
        error = f" Error: {outcome.payload[:300].decode(errors='replace')}" * outcome.failed
        duration = f"Duration: {(time.time() - started) * 1000:.0f} ms"
        self._log.write(f"REPORT RequestId: {request} {duration}{error}\n".encode())
        return outcome

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _exchange(self, call: Mapping[str, object]) -> Outcome:
        self._connection.settimeout(self.function.timeout)
        try:
            with suppress(ConnectionError), self._connection.makefile() as lines:
                self._connection.sendall(json.dumps(call).encode() + b"\n")
                if line := lines.readline():
                    answer = json.loads(line)
                    return Outcome(answer["payload"].encode(), answer["failed"])
        except TimeoutError:
            self.kill()
            return failure("Sandbox.Timedout", f"Task timed out after {self.function.timeout} s")
        self.kill()
        return failure("Runtime.ExitError", "Runtime exited without providing a reason")


def _log_name(function: Function) -> str:
    return "autoscaler" if function.subnets else "clock"


def _variables(function: Function) -> dict[str, str]:
    return {
        "AWS_EXECUTION_ENV": f"AWS_Lambda_{function.runtime}",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(function.memory_mb),
        "AWS_LAMBDA_FUNCTION_NAME": function.name,
        "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
        "LAMBDA_RUNTIME_DIR": "/var/runtime",
        "LAMBDA_TASK_ROOT": "/var/task",
        "LANG": "C.UTF-8",
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "PYTHONPATH": "/var/runtime",
        "TZ": ":UTC",
        "_HANDLER": function.handler,
    }


@dataclass
class Deployment:
    function: Function
    host: Host
    link: Link
    disk: Disk | None = None  # unpacked at the first call, by when the buckets exist
    idle: list[Runtime] = field(default_factory=list)


class Functions:
    def __init__(self, shared: SharedResources, credentials: Callable[[str], Credentials]) -> None:
        self._shared = shared
        self._credentials = credentials
        self._lock = threading.Lock()
        self._deployments: dict[str, Deployment] = {}
        self._busy: set[Runtime] = set()
        self._due: dict[str, float] = {}
        self._stopped = False

    def hosts(self) -> list[Host]:
        return [deployment.host for deployment in self._deployments.values()]

    def follow(self, world: World) -> None:
        subnets = {subnet.id: subnet for subnet in world.subnets}
        wanted = {
            each.name: each
            for each in world.functions
            if not each.subnets or set(each.subnets) & set(subnets)
        }
        with self._lock:
            for name in self._deployments.keys() - wanted.keys():
                self._forget_code(self._deployments[name])
                self._deployments.pop(name).link.remove()
            for name, function in wanted.items():
                subnet = next((subnets[each] for each in function.subnets if each in subnets), None)
                if name not in self._deployments:
                    taken = {host.address for host in self.hosts()}
                    addresses = reserved_addresses(subnet) if subnet else OUTSIDE_ADDRESSES
                    at = next(each for each in addresses if each not in taken)
                    host, link = function_host(function, subnet, at), Link(self._shared.scratch, at)
                    link.add_ipv6()
                    self._deployments[name] = Deployment(function, host, link)
                deployment = self._deployments[name]
                deployment.host = function_host(function, subnet, deployment.link.address)
                if deployment.function != function:
                    self._forget_code(deployment)
                    deployment.function = function

    def run_schedules(self, world: World) -> None:
        """A new schedule fires at once, and so does every one when the service is restored."""
        now = time.monotonic()
        self._due = {each.name: self._due.get(each.name, now) for each in world.schedules}
        for schedule in world.schedules:
            deployment = self._deployments.get(schedule.function)
            if deployment and not self._stopped and self._due[schedule.name] <= now:
                self._due[schedule.name] = now + schedule.seconds
                call = (deployment.function, (schedule.input or "{}").encode())
                threading.Thread(target=self.invoke, args=call, daemon=True).start()

    def stop(self) -> None:
        """Kill every runtime where it stands, and start none until `restore`."""
        with self._lock:
            self._stopped = True
            for runtime in self._busy:
                runtime.kill()
            for deployment in self._deployments.values():
                self._forget_code(deployment)

    def restore(self) -> None:
        self._stopped, self._due = False, {}

    def invoke(self, function: Function, event: bytes) -> Outcome:
        within(5, lambda: self._is_deployed(function))
        with self._lock:
            if self._stopped:
                return failure("Lab.Stopped", "`flockyard lab fault heal autoscaler` restores it")
            if function.name not in self._deployments:
                return failure("Lab.NoSubnet", "The function's subnets do not exist")
            deployment = self._deployments[function.name]
            runtime = deployment.idle.pop() if deployment.idle else self._cold_start(deployment)
            self._busy.add(runtime)
        outcome = runtime.call(event)
        with self._lock:
            self._busy.remove(runtime)
            if runtime.is_alive() and runtime.function == deployment.function and deployment.disk:
                deployment.idle.append(runtime)
            else:
                runtime.kill()
        return outcome

    def _is_deployed(self, function: Function) -> bool:
        deployment = self._deployments.get(function.name)
        return deployment is not None and deployment.function == function

    def _cold_start(self, deployment: Deployment) -> Runtime:
        function = deployment.function
        deployment.disk = deployment.disk or unpack(function, self._shared)
        credentials = self._credentials(function.role).environment()
        return Runtime(function, credentials, deployment.disk, deployment.link, self._shared)

    def _forget_code(self, deployment: Deployment) -> None:
        """A call that is under way ends on the old code, as in Lambda."""
        while deployment.idle:
            deployment.idle.pop().kill()
        if deployment.disk:
            deployment.disk.remove()
            deployment.disk = None
