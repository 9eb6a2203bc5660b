"""The default cluster is closed to the machine's other users."""

import asyncio
import os
import socket
import stat
from contextlib import closing
from pathlib import Path

import dask.config
import psutil
import pytest
import services
from distributed import Security, rpc
from tornado.iostream import IOStream, StreamClosedError

from daskspk.engine.dask.profiles import Profile


def addresses(client):
    workers = client.scheduler_info(n_workers=-1)["workers"]
    return [client.scheduler.address, *workers, *(worker["nanny"] for worker in workers.values())]


def listening():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return {c.laddr for p in processes for c in p.net_connections() if c.status == "LISTEN"}


async def answers(address, security):
    arguments = security.get_connection_args("client")
    if arguments["ssl_context"]:  # a stranger does not mind who is at the other end
        arguments["ssl_context"].verify_mode = 0
    try:
        async with rpc(address, connection_args=arguments, timeout=0.2) as server:
            return bool(await server.identity())
    except OSError:
        return False


def test_it_listens_on_loopback_alone(client):
    assert {address.ip for address in listening()} == {"127.0.0.1"}


def test_its_scheduler_workers_and_nannies_answer_only_its_own_key(client):
    async def ask():
        for address in addresses(client):
            place = address.partition("://")[2]
            assert not await answers(f"tcp://{place}", Security())
            assert not await answers(f"tls://{place}", other_key)
            async with rpc(address, connection_args=client.connection_args) as server:
                assert await server.identity()

    other_key = Security.temporary()
    asyncio.run(ask())


@pytest.mark.parametrize("page", ["info/main/logs.html", "json/identity.json", "metrics", "health"])
def test_its_http_ports_serve_no_pages(page, client):
    found = client.scheduler_info(n_workers=-1)
    for server in (found, *found["workers"].values()):
        assert (
            services.http_status(f"http://127.0.0.1:{server['services']['dashboard']}/{page}")
            == 404
        )


def test_its_scratch_folder_is_private_and_it_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with (
        dask.config.set({"temporary-directory": str(tmp_path)}),
        Profile(workers=1).start() as client,
    ):
        (worker,) = client.scheduler_info(n_workers=-1)["workers"].values()
        top = tmp_path / Path(worker["local_directory"]).relative_to(tmp_path).parts[0]
        assert stat.S_IMODE(top.stat().st_mode) == 0o700
        assert not any(b"PRIVATE KEY" in f.read_bytes() for f in tmp_path.rglob("*") if f.is_file())
        assert "PRIVATE KEY" not in str(client.submit(lambda: dict(os.environ)).result())
    assert not list(tmp_path.iterdir())


def test_a_broken_pipe_closes_no_other_connection(client):
    async def survives():
        keys = Security.temporary()
        server, caller = keys.get_listen_args("scheduler"), keys.get_connection_args("client")

        async def connected():
            near, far = map(IOStream, socket.socketpair())
            return await asyncio.gather(near.start_tls(True, server["ssl_context"]), far.start_tls(False, caller["ssl_context"]))  # fmt: skip

        (broken, gone), (near, far) = await connected(), await connected()
        gone.close()
        with pytest.raises(StreamClosedError):
            await broken.write(b"a")
        with closing(near), closing(far):
            waiting = near.read_bytes(1)
            await far.write(b"b")
            return await waiting

    assert asyncio.run(survives()) == b"b"
    assert set(client.run(survives).values()) == {b"b"}
