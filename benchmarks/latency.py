"""A relay on this machine that makes a server seem far away."""

import asyncio
import threading
from contextlib import contextmanager, suppress


async def _relay(reader, writer, delay):
    """Each piece arrives that much later, and does not hold up the next."""
    loop, queue = asyncio.get_running_loop(), asyncio.Queue()

    async def deliver():
        while (item := await queue.get())[1]:
            await asyncio.sleep(item[0] - loop.time())
            writer.write(item[1])
            await writer.drain()

    delivering = asyncio.create_task(deliver())
    with suppress(OSError):
        while piece := await reader.read(2**20):
            queue.put_nowait((loop.time() + delay, piece))
    queue.put_nowait((0, b""))
    with suppress(OSError):
        await delivering
    writer.close()


@contextmanager
def delayed(port, round_trip):
    """Gives a port on loopback that leads to that one, with so many more seconds there and back."""

    async def connected(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port, limit=2**20)
        ways = (reader, far_writer), (far_reader, writer)
        await asyncio.gather(*(_relay(*way, round_trip / 2) for way in ways))

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(connected, "127.0.0.1", 0, limit=2**20))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(server.close)
