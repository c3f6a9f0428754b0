"""A PyMySQL connection opened up to raw packets. No other module touches PyMySQL's private members."""

import re
import socket
import ssl
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import pymysql
from pymysql.constants import CLIENT, COMMAND
from pymysql.protocol import OKPacketWrapper

from airflow_provider_sqoopy.engine.databases.mysql.settings import MySqlSettings
from airflow_provider_sqoopy.engine.databases.watchdog import Watchdog
from airflow_provider_sqoopy.engine.errors import PermanentError

# Below the smallest max_allowed_packet that servers are run with.
_LOAD_PACKET_BYTES = 256 << 10
_KEY_REQUESTS = (b"\1", b"\2")
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}

_NO_COMMON_TLS = re.compile(
    "PROTOCOL|VERSION|HANDSHAKE_FAILURE|KEY_TOO_SMALL|SIGALG|NO_CIPHERS|RENEGOTIATION"
)

_Connection: Any = pymysql.connections.Connection


class Channel(_Connection):  # type: ignore[misc]
    def __init__(self, settings: MySqlSettings) -> None:
        self._tls_mode = settings.tls.mode
        self._may_ask_for_key = settings.public_key_retrieval
        self.watchdog: AbstractContextManager[None] = nullcontext()
        password = settings.password() if callable(settings.password) else settings.password
        super().__init__(
            host=settings.host,
            port=settings.port,
            user=settings.user,
            password=password.encode(),
            database=settings.database,
            unix_socket=settings.unix_socket,
            # Nothing else can carry every column's text without a "?".
            charset="utf8mb4",
            autocommit=True,
            connect_timeout=settings.connect_timeout,
            read_timeout=settings.connect_timeout,
            ssl=settings.tls.context(),
            ssl_disabled=self._tls_mode == "DISABLED",
            # The flag without `local_infile`: PyMySQL then never sends a file that a server names.
            client_flag=CLIENT.LOCAL_FILES if settings.local_infile else 0,
            server_public_key=settings.public_key(),
            program_name="sqoopy",
        )
        self._may_ask_for_key = True
        if self._sock.family != socket.AF_UNIX:
            for name, value in _KEEPALIVE.items():
                if hasattr(socket, name):
                    self._sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def set_character_set(self, *_: object) -> None:
        """The session sets it together with its other settings, which saves a round trip."""

    def hand_to(self, watchdog: Callable[[socket.socket], Watchdog]) -> Watchdog:
        """A query may take hours to give its first row, so a watchdog replaces the time limit."""
        self._read_timeout = None
        self.watchdog = watching = watchdog(self._sock)
        return watching

    def _read_bytes(self, count: int) -> bytes:
        with self.watchdog:
            data: bytes = super()._read_bytes(count)
            return data

    def _write_bytes(self, data: bytes) -> None:
        with self.watchdog:
            super()._write_bytes(data)

    def write_packet(self, payload: bytes) -> None:
        if not self._may_ask_for_key and not self._secure and payload in _KEY_REQUESTS:
            raise PermanentError(
                "The login needs TLS or the server's public key, and asking for the key is turned off. "
                "Turn TLS on, or name the key in server_public_key_path, or JDBC's serverRSAPublicKeyFile."
            )
        super().write_packet(payload)

    def _request_authentication(self) -> None:
        optional = self._tls_mode in ("DISABLED", "PREFERRED")
        if not self.server_capabilities & CLIENT.SSL or (optional and self.unix_socket):
            if not optional:
                raise PermanentError(
                    f"The connection asks for TLS ({self._tls_mode}) and the server does not offer it. "
                    "Turn TLS on at the server, or change the connection's ssl settings."
                )
            self.ssl = False
            self.client_flag &= ~CLIENT.SSL
        try:
            super()._request_authentication()
        except ssl.SSLError as error:
            if isinstance(error, ssl.SSLCertVerificationError) or not _NO_COMMON_TLS.search(str(error)):
                raise
            raise PermanentError(
                f"The server and sqoopy have no version of TLS in common ({error.reason}). MySQL before "
                '5.7.28 may offer only TLS 1.1: allow that with the extra {"tls_versions": "TLSv1.1"}, or '
                'go without TLS by {"ssl_mode": "DISABLED"}. In a JDBC URL these are tlsVersions and sslMode.'
            ) from None

    def send(self, command: int, payload: bytes) -> None:
        self._read_ahead = True
        self._execute_command(command, payload)

    def receive(self) -> bytes:
        """The next packet. An error packet is raised."""
        return bytes(self._read_packet().get_all_data())

    @property
    def next_sequence(self) -> int:
        return int(self._next_seq_id)

    def receive_into(self, buffer: memoryview) -> int:
        """Some bytes of the stream, or none at its end."""
        with self.watchdog:
            if not self._read_ahead:
                return int(self._sock.recv_into(buffer))
            # First what PyMySQL's own buffer holds.
            held = self._rfile.read1(len(buffer))
        buffer[: len(held)] = held
        self._read_ahead = len(held) == len(buffer)
        return len(held)

    def load_data(self, statement: str, chunks: Iterable[bytes | memoryview]) -> Any:
        """Run a LOAD DATA LOCAL on `chunks`, whatever file the server asks for, and return its OK packet.

        If `chunks` raises, the connection is cut, so that the server cannot take a part for the whole.
        """
        self.send(COMMAND.COM_QUERY, statement.encode())
        if not self._read_packet().is_load_local_packet():
            raise PermanentError("The server did not ask for the rows of a LOAD DATA LOCAL.")
        try:
            for chunk in chunks:
                view = memoryview(chunk)
                for start in range(0, len(view), _LOAD_PACKET_BYTES):
                    self.write_packet(bytes(view[start : start + _LOAD_PACKET_BYTES]))
        except BaseException:
            self.cut()
            raise
        self.write_packet(b"")
        return OKPacketWrapper(self._read_packet())

    def cut(self) -> None:
        """End the connection from any thread, waking one that waits on it."""
        with suppress(OSError, AttributeError, TypeError):
            # The plain socket's method, since TLS state belongs to the thread that is reading.
            socket.socket.shutdown(self._sock, socket.SHUT_RDWR)
