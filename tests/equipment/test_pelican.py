"""A preferred cache reaches HTCondor's plugin and PelicanFS.

No registry has Pelican's own client or servers, so those are stood in. PelicanFS is real.
"""

import json
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from flockyard.cli.folders import write_files
from flockyard.lab.image import htcondor_of
from tests.jobs.site import COMPLETED

pytestmark = [pytest.mark.lab, pytest.mark.slow]

# Speaks the protocol for plugins, and gives as any file's content what it was told.
PLUGIN = r"""#!/bin/sh
if [ "$1" = -classad ]; then
    echo 'PluginType = "FileTransfer"'
    echo 'SupportedMethods = "stash, osdf, pelican"'
    exit
fi
case $1 in
*://*) echo "$1 by $PELICAN_CLIENT_PREFERREDCACHES" >"$2" ;;
*) echo "$2 has $(cat "$1")" >/tmp/pool/uploaded ;;
esac
"""
READ = "import fsspec, sys; print(fsspec.open(sys.argv[1], 'rt').open().read(), end='')"


@contextmanager
def serving(answer, tls):
    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            status, headers, self.body = answer(self.path)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(self.body)}.items():
                self.send_header(name, value)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def tls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return context


@pytest.fixture
def federation(tls):
    def direct(path):
        if path.startswith("/.well-known/"):
            return 200, {}, json.dumps({"director_endpoint": f"https://{director}"})
        link = f'<https://{far}{path}>; rel="duplicate"; pri=1'
        return 307, {"Link": link, "X-Pelican-Namespace": "namespace=/data"}, ""

    with serving(lambda _: (200, {}, "from afar"), tls) as far, serving(direct, tls) as director:
        yield f"pelican://{director}"


def test_the_plugin_and_pelicanfs_try_the_preferred_cache_first(
    site, worker, federation, tls, tmp_path
):
    def read():
        variables = {"FSSPEC_PELICAN": worker.output(), "SSL_CERT_FILE": tmp_path / "authority.pem"}
        command = [sys.executable, "-c", READ, f"{federation}/data/in"]
        return subprocess.check_output(command, env=variables, text=True, timeout=120)

    write_files(site.folder, {"plugin.sh": PLUGIN})
    with ExitStack() as cache:
        near = "https://" + cache.enter_context(serving(lambda _: (200, {}, "from near"), tls))
        knobs = {"STASH_PLUGIN": "/tmp/pool/plugin.sh"}
        if htcondor_of(site.root) >= "25":  # Its default list has the plugin, and the site's not.
            knobs["FILETRANSFER_PLUGINS"] = "$(STASH_PLUGIN)"
        worker.boot("m7i.xlarge", knobs, pelican_caches=near)
        lines = "transfer_input_files = osdf:///data/in\ntransfer_output_files = made\n"
        lines += f'transfer_output_remaps = "made = {federation}/data/made"'
        site.wait(worker.job('cp in made; echo "$FSSPEC_PELICAN"', lines), COMPLETED)
        assert site.text("uploaded") == f"{federation}/data/made has osdf:///data/in by {near} +\n"
        assert read() == "from near"
    assert read() == "from afar"


@pytest.mark.parametrize("root", ["newest"], indirect=True)
def test_a_plugin_that_is_slow_to_start_on_a_new_machine_is_still_offered(site, worker):
    write_files(site.folder, {"slow.sh": f"#!/bin/sh\nsleep 25\n{PLUGIN}"})
    worker.boot("m7i.xlarge", {"FILETRANSFER_PLUGINS": "/tmp/pool/slow.sh"})
    here = f'FlockyardNode == "{worker.node}"'
    offered = site.run("condor_status", "-constraint", here, "-af", "HasFileTransferPluginMethods")
    assert "osdf" in offered
