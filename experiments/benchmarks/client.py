"""A server as a real process on loopback, and requests to it."""

import contextlib
import http.client
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from urllib3 import encode_multipart_formdata


class Server(NamedTuple):
    port: int
    pid: int

    def send(self, path: str, body: Any = None, kind: str = "application/json") -> tuple[int, Any]:
        """The status and the answer. A `body` that is a dict goes as JSON."""
        body = json.dumps(body) if isinstance(body, dict) else body
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 120)) as link:
            link.request("GET" if body is None else "POST", path, body, {"Content-Type": kind})
            reply = link.getresponse()
            is_json = reply.getheader("Content-Type") == "application/json"
            return reply.status, json.load(reply) if is_json else reply.read()

    def predict(self, kind: str, inputs: Sequence[Any], query: str = "") -> tuple[int, Any]:
        """Photos are paths, or pairs of a name and bytes."""
        if kind != "photos":
            return self.send(f"/predict?{query}", {kind: list(inputs)})
        files = [(p.name, p.read_bytes()) if isinstance(p, Path) else p for p in inputs]
        return self.send(
            f"/predict?{query}", *encode_multipart_formdata([(kind, f) for f in files])
        )


@contextlib.contextmanager
def running(*command: object) -> Iterator[Server]:
    with subprocess.Popen(
        [*map(str, command), "--port=0"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            said = []
            for line in process.stderr or ():
                if line.startswith("Serving"):
                    break
                said.append(line)
            else:
                raise RuntimeError("".join(said))
            yield Server(int(line.rpartition(":")[2]), process.pid)
        finally:
            process.terminate()


def fresh_python(export: Path, environment: Path) -> Path:
    """Of a new environment that has only what an ONNX export requires."""
    python = environment / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    install = ["--python", python, "install", "--quiet", "-r", export / "requirements.txt"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, install)], check=True)
    return python
