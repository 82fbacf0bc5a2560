"""Servers that speak as the rigs' programs do, written apart from the program's own stand-ins.

Each holds its ports on loopback until it is closed, and cuts what it sends at random places. A test
drives it: `send` plays int16 frames from a sample number on, `drop` cuts the connection, and
`garble` sends truncated and malformed messages, after which a client must be able to go on.
"""

import contextlib
import json
import queue
import select
import socket
import threading
import time

import numpy as np
import zmq

MICROVOLTS = 0.195
PATIENCE = 60


class Server:
    def __init__(self, channels, rate):
        self.channels, self.rate = channels, rate
        self.commands, self.listeners, self.clients = [], [], []
        self.random = np.random.default_rng(0)
        self.faults = []  # each is a command, and the bytes that are to replace its next answer

    def listen(self, serve):
        """Serves each client on a thread, and returns the port."""
        listener = socket.create_server(("127.0.0.1", 0))
        self.listeners.append(listener)

        def attend(client):
            with contextlib.suppress(OSError):
                serve(client)

        def accept():
            with contextlib.suppress(OSError):
                while client := listener.accept()[0]:
                    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self.clients.append(client)
                    threading.Thread(target=attend, args=[client], daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        return listener.getsockname()[1]

    def reply(self, client, command, data):
        """A faulty answer ends the connection."""
        if not (self.faults and self.faults[0][0] == command):
            self.write(client, data)
            return
        self.write(client, self.faults.pop(0)[1])
        client.shutdown(socket.SHUT_WR)

    def await_faults(self):
        deadline = time.monotonic() + PATIENCE
        while self.faults:
            assert time.monotonic() < deadline, self.faults
            time.sleep(0.01)

    def write(self, client, data):
        """A short message is sent a byte at a time, now and then."""
        if len(data) < 64 and self.random.random() < 0.1:
            for index in range(len(data)):
                client.sendall(data[index : index + 1])
                time.sleep(0.0001)
            return
        cut = self.random.integers(len(data) + 1)
        client.sendall(data[:cut])
        time.sleep(0.05 if self.random.random() < 0.005 else 0.0002)
        client.sendall(data[cut:])

    def drop(self):
        for client in self.clients[:]:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.drop()
        for own in self.listeners:
            own.shutdown(socket.SHUT_RDWR)
        for own in self.listeners + self.clients:
            own.close()


class Intan(Server):
    """The channels are divided between ports A and B."""

    source = "intan"

    def __init__(self, channels, rate):
        super().__init__(channels, rate)
        self.enabled, self.calls, self.reader = set(), queue.Queue(), None
        self.port = self.listen(self.serve_commands)
        self.values = {
            "sampleratehertz": f"SampleRateHertz {rate}",
            "a.numberamplifierchannels": f"NumberAmplifierChannels {channels - 1}",
            "b.numberamplifierchannels": "NumberAmplifierChannels 1",
            "tcpwaveformdataoutputport": f"TCPWaveformDataOutputPort {self.listen(self.calls.put)}",
            "tcpnumberdatablocksperwrite": "TCPNumberDataBlocksPerWrite 10",
        }

    def serve_commands(self, client):
        while text := client.recv(4096).decode():
            for command in filter(None, text.split(";")):
                self.commands.append(command)
                verb, name, *_ = command.split()
                if name.endswith(".tcpdataoutputenabled"):
                    self.enabled.add(name.split(".")[0])
                if verb == "get" and name in self.values:
                    self.reply(client, name, f"Return: {self.values[name]}".encode())
                elif verb == "get":
                    self.write(client, b"Unrecognized parameter")

    @staticmethod
    def pack(first, frames):
        frame = [("time", "<u4"), ("values", "<u2", frames.shape[1])]
        blocks = np.zeros(len(frames) // 128, [("magic", "<u4"), ("frames", frame, 128)])
        blocks["magic"] = 0x2EF07A08
        blocks["frames"]["time"] = (first + np.arange(len(frames))).reshape(-1, 128) % 2**32
        blocks["frames"]["values"] = frames.astype(int).reshape(len(blocks), 128, -1) + 32768
        return blocks

    def send(self, first, frames):
        self.reader = self.reader or self.calls.get(timeout=PATIENCE)
        assert self.enabled == {"b-000", *(f"a-{i:03}" for i in range(self.channels - 1))}
        blocks = self.pack(first, frames)
        self.reader.sendall(b"the end of an earlier block")
        for part in np.array_split(blocks, 20):
            self.write(self.reader, part.tobytes())

    def garble(self, first, frames):
        blocks = self.pack(first, frames[: 3 * 128])
        blocks["magic"][0] += 1
        blocks["frames"]["time"][1, 77] = 5
        self.write(self.reader, blocks.tobytes()[:-300])
        self.faults = [
            ("sampleratehertz", b"Return: SampleRateHertz 2"),
            ("a.numberamplifierchannels", bytes(range(256)) * 300),
            ("tcpwaveformdataoutputport", b"Return: TCPWaveformDataOutputPo"),
        ]
        with contextlib.suppress(OSError):  # the client gives up on frames of another width
            self.reader.sendall(self.pack(first, np.tile(frames[: 100 * 128], 2)).tobytes())
        self.reader = None
        self.await_faults()

    def drop(self):
        self.reader = None
        super().drop()


class SpikeGLX(Server):
    """`positions` has each channel's shank, x, z and whether it is used."""

    source = "spikeglx"

    def __init__(self, channels, rate, positions=None):
        super().__init__(channels, rate)
        self.positions, self.fetched = positions, threading.Event()
        self.buffer, self.count = None, 0
        self.port = self.listen(self.serve)

    def fetch(self, start, most, channels):
        first, frames = self.buffer
        if start < first:
            return b"ERROR FETCH: Too late.\n"
        part = frames[start - first :][: min(most, self.random.integers(2000))][:, channels]
        if start == first + len(frames):
            self.fetched.set()
        head = f"BINARY_DATA {len(channels)} {len(part)} uint64({start})\n"
        self.count = start + len(part) if len(part) else self.count
        return head.encode() + part.tobytes() + b"OK\n"

    def answer(self, name, *words):
        if name == "ISRUNNING":
            return f"{int(bool(self.buffer))}\nOK\n"
        if name == "GETGEOMMAP" and self.positions:
            lines = (
                f"ch{channel}_{key}={value}\n"
                for channel, own in enumerate(self.positions)
                for key, value in zip("sxzu", own, strict=True)
            )
            return "head_shankPitch=250\n" + "".join(lines) + "OK\n"
        known = {
            "GETSTREAMSAMPLERATE": self.rate,
            "GETSTREAMSAMPLECOUNT": self.count,
            "GETSTREAMACQCHANS": f"{self.channels} {self.channels} 1",
            "GETSTREAMI16TOVOLTS": MICROVOLTS / 1e6,
        }
        right = name in known and words[:2] == ("2", "0")
        return f"{known[name]}\r\nOK\r\n" if right else "ERROR Unknown command.\n"

    def serve(self, client):
        for line in client.makefile():
            name, *words = line.split()
            self.commands.append(name)
            if name == "FETCH":
                channels = [int(word) for word in words[4].split("#")[:-1]]
                self.reply(client, name, self.fetch(int(words[2]), int(words[3]), channels))
            else:
                self.reply(client, name, self.answer(name, *words).encode())

    def send(self, first, frames):
        self.count, self.buffer = first, (first, frames)
        time.sleep(0.01)
        self.fetched.clear()
        assert self.fetched.wait(PATIENCE)

    def garble(self, first, frames):
        def fetched(channels, count, start, ending=b"OK\n"):
            head = f"BINARY_DATA {channels} {count} uint64({start})\n".encode()
            return "FETCH", head + frames[:500].tobytes() + ending

        self.faults = [
            fetched(self.channels, 1000, first),
            fetched(self.channels, 500, first, b"?\n"),
            fetched(self.channels // 2, 1000, first),
            fetched(self.channels, -500, first),
            fetched(self.channels, 2**31, first),
            fetched(self.channels, 500, 2**64 - 1),
            ("FETCH", b"BINARY_DATA 4"),
            ("GETSTREAMSAMPLERATE", b"2"),
            ("GETSTREAMACQCHANS", b"\xff\x1b[2J\nOK\n"),
            ("GETSTREAMI16TOVOLTS", b"nan\nOK\n"),
            ("GETGEOMMAP", b"ch\nch0_\nch-1_x=1\nch99999999999999999999_z=1e999\nch0_s"),
        ]
        self.await_faults()


class OpenEphys(Server):
    """Its publisher lies behind a relay. The channels' numbers are those of a selection."""

    source = "open_ephys"

    def __init__(self, channels, rate):
        super().__init__(channels, rate)
        self.publisher = zmq.Context.instance().socket(zmq.XPUB)
        self.publisher.rcvtimeo, self.publisher.sndhwm = 1000 * PATIENCE, 0
        self.publisher.setsockopt(zmq.XPUB_VERBOSE, 1)
        self.hidden_port = self.publisher.bind_to_random_port("tcp://127.0.0.1")
        self.port, self.subscribed = self.listen(self.relay), False

    def relay(self, client):
        with socket.create_connection(("127.0.0.1", self.hidden_port)) as inner:
            while True:
                for source in select.select([client, inner], [], [])[0]:
                    if not (data := source.recv(1 << 15)):
                        return
                    self.write(inner if source is client else client, data)

    def send(self, first, frames):
        while not self.subscribed:
            self.subscribed = self.publisher.recv()[0] == 1
        self.publisher.send_multipart([b"EVENT\0", b'{"type": "spike"}', b""])
        self.publisher.send_multipart([b"DATA\0", b'{"type": "data", "cont'])
        for start in range(0, len(frames), 640):
            for channel, values in enumerate(frames[start : start + 640].T):
                self.publisher.send_multipart(self.pack(channel, first + start, values))

    def pack(self, channel, first, values, **changes):
        """A change to None leaves that field out."""
        content = {
            "stream": "Rhythm Data",
            "channel_num": 3 + 2 * channel,
            "num_samples": len(values),
            "sample_num": first,
            "sample_rate": self.rate,
        }
        content = {key: value for key, value in (content | changes).items() if value is not None}
        header = json.dumps({"type": "data", "content": content}).encode()
        return [b"DATA\0", header, (MICROVOLTS * values).astype("<f4").tobytes()]

    def garble(self, first, frames):
        """Every channel is spoilt alike, so a client that took the messages would have a block."""
        changes = [
            {"sample_num": None},
            {"sample_num": "7"},
            {"sample_num": 1e300},
            {"sample_rate": None},
            {"channel_num": -1},
            {"num_samples": -640},
            {"num_samples": 2**31},
            {"stream": "Another"},
            {"padding": "x" * 5000},
        ]
        cuts = [
            lambda parts: parts[:1],
            lambda parts: parts[:2],
            lambda parts: [parts[0], parts[1][:-9], parts[2]],
            lambda parts: [parts[0], b"\xff" + parts[1], parts[2], b"more", b"parts"],
            lambda parts: [*parts[:2], parts[2][:-1]],
        ]
        block = list(enumerate(frames[:640].T))
        messages = [self.pack(i, first, values, **own) for own in changes for i, values in block]
        messages += [cut(self.pack(i, first, values)) for cut in cuts for i, values in block]
        messages += [self.pack(i, first, values) for i, values in block[1:]]
        for message in messages:
            self.publisher.send_multipart(message)

    def drop(self):
        self.subscribed = False
        super().drop()

    def close(self):
        super().close()
        self.publisher.close(0)
