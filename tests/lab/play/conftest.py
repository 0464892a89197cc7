from threading import Thread

import pytest

from babylm.lab.play.server import open_server
from babylm.runs.folder import Run


@pytest.fixture
def serve():
    """Start a server for some run folders, on any free port."""
    servers = []

    def start(*folders):
        servers.append(server := open_server(0))
        server.load([Run.open(folder) for folder in folders])
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
