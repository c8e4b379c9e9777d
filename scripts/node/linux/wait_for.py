"""Waits until every HOST:PORT and \\\\SERVER\\SHARE on standard input answers."""

import socket
import sys
import time

SMB_PORT = 445


def answers(dependency: str) -> bool:
    if dependency.startswith("\\\\"):
        address = dependency.split("\\")[2], SMB_PORT
    else:
        host, port = dependency.split(":")
        address = host, int(port)
    try:
        socket.create_connection(address, timeout=5).close()
    except OSError as error:
        print(f"waiting for {dependency}: {error}", flush=True)
        return False
    return True


if __name__ == "__main__":
    for line in sys.stdin.read().splitlines():
        while not answers(line):
            time.sleep(3)
