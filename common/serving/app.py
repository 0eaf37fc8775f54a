"""The web server. It reads only what a request holds: no address, and no path."""

import asyncio
import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import pydantic
import uvicorn
from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect

from common.errors import InputError
from common.limits import LIMITS, check_limit
from common.serving.predictor import Predictor, Question
from common.settings import FALSE_ALARMS

_CONNECTIONS = 128  # Each may hold a whole request in memory.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'"
)
_USAGE = "Send files under 'photos' as multipart/form-data, or JSON with 'texts' or 'rows'."


class Inputs(pydantic.BaseModel, extra="forbid"):
    texts: list[Any] | None = pydantic.Field(None, examples=[["I lost my card"]])
    rows: list[Any] | None = pydantic.Field(None, description="Objects by column name.")


_FILES = {"type": "array", "items": {"type": "string", "format": "binary"}}
_BODY = {
    "application/json": {"schema": Inputs.model_json_schema()},
    "multipart/form-data": {"schema": {"type": "object", "properties": {"photos": _FILES}}},
}


def application(predictor: Predictor) -> FastAPI:
    app = FastAPIOffline(title="gzsl", redoc_url=None)
    worker = ThreadPoolExecutor(1)  # One request at a time uses every core, and bounds the memory.

    @app.get("/", include_in_schema=False)
    def page() -> HTMLResponse:
        content = Path(__file__).with_name("page.html").read_bytes()
        return HTMLResponse(content, headers={"Content-Security-Policy": _POLICY})

    @app.get("/health")
    def health() -> dict[str, Any]:
        """Says that it is ready, and what it takes."""
        columns = list(predictor.rows.headers) or predictor.rows.width
        return {"status": "ok", "takes": predictor.takes, "columns": columns}

    @app.post("/predict", openapi_extra={"requestBody": {"content": _BODY, "required": True}})
    async def predict(
        request: Request,
        top_k: Annotated[int, Query(ge=1, le=LIMITS["ranks in a request"])] = 1,
        precision: Annotated[float | None, Query(gt=0, lt=1)] = None,
        false_alarms: Annotated[float, Query(gt=0, lt=1)] = FALSE_ALARMS,
    ) -> Response:
        """One prediction for each input. If any has an `error`, the status is 422."""
        kind, inputs = await _inputs(request)
        answer = getattr(predictor, f"of_{kind}")
        asked = Question(top_k, precision, false_alarms)
        found = await asyncio.get_running_loop().run_in_executor(worker, answer, inputs, asked)
        errors = [f"Input {each['input']!r}: {each['error']}" for each in found if "error" in each]
        body = {"predictions": found} | ({"detail": errors[0]} if errors else {})
        return Response(json.dumps(body), 422 if errors else 200, media_type="application/json")

    app.add_exception_handler(InputError, lambda _, e: JSONResponse({"detail": str(e)}, 422))
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=400))
    return app


def _check_size(what: str, count: int) -> None:
    try:
        check_limit(f"{what} in a request", count)
    except InputError as error:
        raise HTTPException(413, str(error)) from None


async def _inputs(unlimited: Request) -> tuple[str, list[Any]]:
    """Their kind, and each of them."""
    _check_size("bytes", int(unlimited.headers.get("content-length", 0)))
    size = 0

    async def receive() -> Any:
        nonlocal size
        message = await unlimited.receive()
        _check_size("bytes", size := size + len(message.get("body", b"")))
        return message

    request = Request(unlimited.scope, receive)
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=LIMITS["photos in a request"], max_fields=10) as form:
            files: list[Any] = form.getlist("photos")
            if list(form) != ["photos"] or any(isinstance(file, str) for file in files):
                raise InputError(_USAGE)
            return "photos", [(file.filename, await file.read()) for file in files]
    try:
        given = Inputs.model_validate_json(await request.body())
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{': '.join(map(str, (*first['loc'], first['msg'])))}. {_USAGE}"
        ) from None
    if (given.texts is None) == (given.rows is None):
        raise InputError(_USAGE)
    inputs = given.texts or given.rows or []
    _check_size("rows or texts", len(inputs))
    cells = (c for item in inputs for c in (item.values() if isinstance(item, dict) else [item]))
    _check_size("characters", sum(len(cell) for cell in cells if isinstance(cell, str)))
    return "rows" if given.texts is None else "texts", inputs


def serve(predictor: Predictor, host: str, port: int) -> None:
    """Until it is interrupted."""
    if not 0 <= port < 2**16 or not host:
        raise InputError(f"Cannot listen on {host}:{port}. Give a host, and a port up to 65535.")
    app, is_ipv6 = application(predictor), ":" in host
    predictor.wait()
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}"
        print(f"Serving {predictor.takes} at {address}", file=sys.stderr, flush=True)
        config = uvicorn.Config(app, log_level="warning", limit_concurrency=_CONNECTIONS)
        uvicorn.Server(config).run([listener])
