"""The supervisor. The keeper starts it with: FOLDER CONTROL_SOCKET HOST_LISTENER"""

import logging
import os
import socket
import sys
from pathlib import Path

from flockyard.lab.folder import LabFolder
from flockyard.lab.supervisor.control import Control
from flockyard.lab.supervisor.lab import Lab

SECONDS_PER_STEP = 1


def main(folder: str, control_socket: str, host_listener: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    lab = Lab(LabFolder(Path(folder)), socket.socket(fileno=int(host_listener)))
    control = Control(lab, socket.socket(fileno=int(control_socket)))
    try:
        while not control.down.wait(SECONDS_PER_STEP):
            lab.step()
    finally:
        lab.save_logs()
    os._exit(0)  # there is nothing to put away: the kernel ends it all with our namespaces


if __name__ == "__main__":
    main(*sys.argv[1:])
