"""A scripted OpenAI-compatible model on loopback. It is no real model."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def model(self):
        return self.body["model"]

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        """All that the model is told."""
        contents = (message.get("content") or "" for message in self.messages)
        return "\n".join(c if isinstance(c, str) else json.dumps(c) for c in contents)

    @property
    def step(self):
        """How many replies the model has given in this conversation."""
        return sum(message["role"] == "assistant" for message in self.messages)


@dataclass
class Say:
    text: str
    finish_reason: str = "stop"


@dataclass
class Run:
    """A command: a tool call if the request offers tools, else a fenced block."""

    command: str


@dataclass
class Raw:
    """Any HTTP reply; with status None, the connection is dropped."""

    status: int | None
    body: dict | bytes = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


def error(status, message, **headers):
    return Raw(status, {"error": {"message": message, "code": status}}, headers)


def submit(answer):
    return Run(f"echo {answer} > SOLUTION.md && {SUBMIT}")


class ScriptedServer(ThreadingHTTPServer):
    """`script` maps a Request to Say, Run or Raw. Each Say or Run bills `cost`."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, script=None, cost=0.01):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.cost = script, cost
        self.requests, self.bills = [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose, mid-request."""

    def completion(self, request, reply):
        message, finish_reason = {"role": "assistant"}, "stop"
        if isinstance(reply, Say):
            message["content"], finish_reason = reply.text, reply.finish_reason
        elif "tools" in request.body:
            function = {"name": "bash", "arguments": json.dumps({"command": reply.command})}
            call = {"id": f"call_{request.step}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
            finish_reason = "tool_calls"
        else:
            message["content"] = f"I will run this.\n```bash\n{reply.command}\n```"
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        if self.cost is not None:
            usage["cost"] = self.cost
        self.bills.append(self.cost)
        choice = {"index": 0, "message": message, "finish_reason": finish_reason}
        body = {"id": "scripted", "object": "chat.completion", "created": 1, "usage": usage}
        return Raw(200, body | {"model": request.model, "choices": [choice]})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(request)
        reply = self.server.script(request)
        if not isinstance(reply, Raw):
            reply = self.server.completion(request, reply)
        if reply.status is None:
            self.close_connection = True
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
