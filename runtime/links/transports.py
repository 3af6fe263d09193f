"""Ways to another program that never wait. What cannot go now is dropped: it would be stale."""

import logging
import os
import socket
import time
from contextlib import suppress
from typing import Any

from cbof.runtime.errors import CbofError

_log = logging.getLogger("cbof")

_REOPEN_SECONDS = 1.0
_LARGEST_READ = 65_535
_LONGEST_BACKLOG_SECONDS = 0.05


class _Trouble:
    """Tells of the first fault only, since the same one returns with every frame."""

    def __init__(self, name: str) -> None:
        self._name, self._told = name, False

    def note(self, error: OSError) -> None:
        if not self._told:
            self._told = True
            _log.warning(
                "Cannot send to %s (%s); still trying", self._name, error.strerror or error
            )


class UdpLink:
    def __init__(self, host: str, port: int, listens: bool = False) -> None:
        """One that `listens` has that address itself, and sends nothing until it is told where."""
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            raise CbofError(f"cannot find the host {host!r}") from error
        # IPv4 first: `localhost` is both, and most receivers listen on that alone.
        chosen = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        self._address: Any = chosen[4]
        self._socket = socket.socket(chosen[0], socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._trouble, self._listens = _Trouble(f"{host}:{port}"), listens
        if listens:
            try:
                self._socket.bind(self._address)
            except OSError as error:
                self._socket.close()
                raise CbofError(f"cannot listen on {host}:{port}: {error.strerror}") from error
            self._address = None

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, packet: bytes) -> None:
        try:
            if self._address:
                self._socket.sendto(packet, self._address)
        except OSError as error:
            self._trouble.note(error)

    def receive(self) -> bytes:
        """A datagram or nothing. Unless it listens, only the address that it sends to is heard."""
        try:
            content, self._sender = self._socket.recvfrom(_LARGEST_READ)
        except OSError:
            return b""
        return content if self._listens or self._sender[:2] == self._address[:2] else b""

    def answer_the_last_sender(self) -> None:
        self._address = self._sender

    def close(self) -> None:
        self._socket.close()


class SerialLink:
    """Opens the port again after it is unplugged."""

    def __init__(self, device: str, baud: int) -> None:
        self._device, self._baud = device, baud
        self._trouble, self._retry_at, self._unsent = _Trouble(device), 0.0, b""
        try:
            self._port: Any = self._open()
        except (OSError, ValueError) as error:
            raise CbofError(f"cannot open the serial port {device}: {error}") from error

    def _open(self) -> Any:
        import serial

        return serial.Serial(self._device, self._baud, timeout=0)

    def send(self, packet: bytes) -> None:
        try:
            if self._port is None and time.monotonic() >= self._retry_at:
                self._port = self._open()
            if self._port is None:
                return
            if (
                not self._unsent
                and self._port.out_waiting <= self._baud / 10 * _LONGEST_BACKLOG_SECONDS
            ):
                self._unsent = packet
            # Not pyserial's write, which spins while the port is full.
            with suppress(BlockingIOError):
                self._unsent = self._unsent[os.write(self._port.fileno(), self._unsent) :]
        except OSError as error:
            self._lose(error)

    def fileno(self) -> int:
        port = self._port
        return -1 if port is None else int(port.fileno())

    def receive(self) -> bytes:
        try:
            return b"" if self._port is None else bytes(self._port.read(_LARGEST_READ))
        except OSError as error:
            self._lose(error)
            return b""

    def _lose(self, error: OSError) -> None:
        self._trouble.note(error)
        self.close()
        self._retry_at = time.monotonic() + _REOPEN_SECONDS

    def close(self) -> None:
        port, self._port, self._unsent = self._port, None, b""
        if port is not None:
            with suppress(OSError):
                port.close()
