"""AWS as the lab serves it: plain on loopback for the administrator, TLS for everyone else."""

import socket
import ssl
import threading
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import trustme
from werkzeug.serving import make_server

from flockyard.lab.aws.cloud import Cloud
from flockyard.lab.aws.world import REGION
from flockyard.lab.network.hosts import SERVICE_ADDRESSES


def serve(listener: socket.socket, app: WSGIApplication, tls: ssl.SSLContext | None = None) -> None:
    with listener:
        address, port = listener.getsockname()
        server = make_server(address, port, app, threaded=True, fd=listener.fileno())
    if tls:
        # Shaking hands on accepting would let one partitioned machine hold up all the others.
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        server.ssl_context = tls
    threading.Thread(target=server.serve_forever, daemon=True).start()


def serve_under_real_names(cloud: Cloud, authority: trustme.CA) -> None:
    domains = ["", f"{REGION}.", "s3.", f"s3.{REGION}."]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*(f"*.{domain}amazonaws.com" for domain in domains)).configure_cert(tls)
    # The firewall filters by address, so an address must answer for its own service alone.
    apps = {address: cloud.app({service}) for service, address in SERVICE_ADDRESSES.items()}

    def by_address(environ: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        return apps[environ["werkzeug.socket"].getsockname()[0]](environ, respond)

    serve(socket.create_server(("", 443)), by_address, tls)
