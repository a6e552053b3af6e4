"""A scripted model on loopback that speaks OpenAI's two protocols. It is no real model."""

import json
import os
import re
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RULE = "Check the answer against the input before you give it."


def texts_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(map(texts_in, value))
    return value if isinstance(value, str) else ""


def in_fields(told, values):
    """A reply for DSPy's default adapter, with the output fields that the request names."""
    listed = told.split("Your output fields are:")[1].split("Output format")[0]
    names = re.findall(r"\d\. `(\w+)`", listed)
    return "".join(f"<{name}>\n{values.get(name, 'Fine.')}\n</{name}>\n" for name in names)


def edits(names):
    """Reflection's reply: the one rule that the scripted models heed, for each of these texts."""
    return json.dumps({"edits": [{"op": "add", "text": RULE, "file": name} for name in names]})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests += 1
        build = _response if self.path.endswith("/responses") else _completion
        head = {"id": "scripted", "model": body["model"], "created": 1, "created_at": 1}
        content = json.dumps(head | build(self.server.script(body))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _completion(text):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": "stop",
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return {"object": "chat.completion", "choices": [choice], "usage": usage}


def _response(reply):
    """The reply is a text, or a tool's name and arguments."""
    if isinstance(reply, str):
        part = {"type": "output_text", "text": reply, "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [part]}
    else:
        call = {"name": reply[0], "arguments": json.dumps(reply[1]), "call_id": f"call_{reply[0]}"}
        item = {"type": "function_call", **call}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    output = [{"id": "item", "status": "completed", **item}]
    return {"object": "response", "status": "completed", "output": output, "usage": usage}


@contextmanager
def as_openai(script):
    """Serves `script(body)` at OPENAI_BASE_URL. Import DSPy inside, so that its cache is empty."""
    ThreadingHTTPServer.request_queue_size = 256
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server,
        tempfile.TemporaryDirectory() as cache,
    ):
        server.script, server.requests = script, 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        os.environ |= {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url, "OPENAI_API_KEY": "dummy"}
        os.environ["DSPY_CACHEDIR"] = cache
        try:
            yield server
        finally:
            server.shutdown()
