"""Stops every write to the Hugging Face Hub, at the place where a request would leave the process.

That is the `send` of requests and of httpx. The exception is hf_xet, which sends large files from compiled code.
"""

from __future__ import annotations

import functools
import io
import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any

from trainbisect_probe.guards import xet
from trainbisect_probe.guards.hub_answers import Answer, HubRequest, PretendHub
from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.wrapping import wrap

_PUBLIC_HUB = r"https?://(?:[^/]*@)?(?:huggingface\.co|hf\.co)(?::\d+)?/"


def start(options: Mapping[str, object], report: Callable[..., None]) -> None:
    hub = PretendHub()
    # huggingface_hub uses the first before 1.0, the second before 2.0, and then the third.
    once_imported("requests", functools.partial(_guard, hub, "Session", _requests_response))
    once_imported("httpx", functools.partial(_guard, hub, "Client", _httpx_response))
    once_imported("httpx2", functools.partial(_guard, hub, "Client", _httpx_response))
    once_imported("hf_xet", xet.stop_uploads)


def _guard(hub: PretendHub, client: str, respond: Callable[..., Any], library: dict[str, Any]) -> None:
    def send(really_send: Callable[..., Any], session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        asked = HubRequest(request.method, str(request.url), request.headers, functools.partial(_body, request))
        if asked.is_write and _is_for_the_hub(asked.url):
            return respond(library, request, hub.answer_write(asked))
        response = really_send(session, request, *args, **kwargs)
        if answer := hub.answer_failed_read(asked, response.status_code, response.headers):
            response.close()
            return respond(library, request, answer)
        return response

    wrap([library.get(client)], "send", send)


def _is_for_the_hub(url: str) -> bool:
    """Whatever huggingface_hub sends counts, since `HfApi(endpoint=...)` takes any address. Inference does not."""
    callers = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        callers.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    if any(name.startswith("huggingface_hub.inference") for name in callers):
        return False
    if any(name.startswith("huggingface_hub.") for name in callers):
        return True
    own = os.environ.get("HF_ENDPOINT", "").rstrip("/")
    return bool(re.match(_PUBLIC_HUB, url) or (own and url.startswith(f"{own}/api/")))


def _body(request: Any) -> Any:
    return request.body if hasattr(request, "body") else request.read()


def _requests_response(requests: dict[str, Any], request: Any, answer: Answer) -> Any:
    response = requests["Response"]()
    response.status_code, response.url, response.request = answer.status, request.url, request
    response.raw = io.BytesIO(json.dumps(answer.content).encode())
    response.headers.update(answer.headers)
    return response


def _httpx_response(httpx: dict[str, Any], request: Any, answer: Answer) -> Any:
    return httpx["Response"](answer.status, headers=answer.headers, json=answer.content, request=request)
