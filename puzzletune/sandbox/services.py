"""The containers that run beside a task's own, such as its database.

They join that container's network namespace, where each one's name stands for the loopback
address. So they reach each other, and with no network for the task there is no route to anywhere.
"""

import io
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

from puzzletune.core.sandbox import Probe, Service, Storage
from puzzletune.core.stop import Stop
from puzzletune.errors import SandboxFault
from puzzletune.sandbox.engine import ENGINE_ERRORS, Engine, explain

_POLL_SECONDS = 0.1
_ONE_OFF_SECONDS = 600
_SETTLING_SECONDS = 1


class Services:
    """The services of one sandbox, with the volumes that they share with it."""

    def __init__(self, engine: Engine, labels: Mapping[str, str], stop: Stop) -> None:
        self._api, self._labels, self._stop = engine.client.api, dict(labels), stop
        self._images = engine.client.images
        self._containers: dict[str, str] = {}
        self._volumes: dict[str, str] = {}

    def binds(self, storage: Storage) -> list[str]:
        """Makes the volumes that do not exist yet."""
        for name in {volume.partition(":")[0] for volume in storage.volumes.values()}:
            if name not in self._volumes:
                self._volumes[name] = f"puzzletune-{uuid.uuid4().hex}"
                self._api.create_volume(self._volumes[name], labels=self._labels)
        return [
            f"{self._volumes[volume.partition(':')[0]]}:{inside}:{volume.partition(':')[2] or 'rw'}"
            for inside, volume in storage.volumes.items()
        ]

    def fill(self, container: str, storage: Storage) -> None:
        for archive in storage.archives:
            self._api.put_archive(container, "/", archive)

    def start(self, services: Sequence[Service], host_config: Callable[[list[str]], Any]) -> None:
        """Starts each service once the one before is ready. `host_config` takes the binds."""
        for service in services:
            created = self._api.create_container(
                service.image,
                command=list(service.command) if service.command else None,
                entrypoint=None if service.entrypoint is None else list(service.entrypoint) or [""],
                environment=dict(service.env),
                user=service.user,
                working_dir=service.workdir,
                labels=self._labels,
                stdin_open=service.terminal,
                tty=service.terminal,
                detach=True,
                host_config=host_config(self.binds(service.storage)),
                healthcheck={"test": ["NONE"]},  # Podman runs these only under systemd.
                use_config_proxy=False,
            )
            container = self._containers[service.name] = created["Id"]
            self.fill(container, service.storage)
            self._api.start(container)
            self._await(service)
        if services:
            self._stop.sleep(_SETTLING_SECONDS)  # One with no health check needs time to listen.
        for name in self._containers:
            self._has_ended(name)

    def run(self, name: str, command: Sequence[str], seconds: float, user: str | None) -> bool:
        """Whether the command succeeds in time in that service."""
        with suppress(*ENGINE_ERRORS):  # The service has ended.
            started = self._api.exec_create(self._containers[name], list(command), user=user or "")
            deadline = time.monotonic() + seconds
            # Podman does not notice the end of a command that nobody is attached to.
            stream: Any = self._api.exec_start(started["Id"], socket=True)
            with closing(stream._response):
                self._drain(getattr(stream, "_sock", stream), deadline)
            while time.monotonic() < deadline:
                state = self._api.exec_inspect(started["Id"])
                if not state["Running"] and state["ExitCode"] is not None:
                    return bool(state["ExitCode"] == 0)
                self._stop.sleep(_POLL_SECONDS)
        return False

    def archive(self, name: str, path: str, limit: int) -> bytes:
        """A tar archive of a path in a service, cut off past `limit`; empty if there is none."""
        packed = io.BytesIO()
        try:
            for chunk in self._api.get_archive(self._containers[name], path)[0]:
                packed.write(chunk)
                if packed.tell() > limit:
                    break
        except ENGINE_ERRORS as error:
            if getattr(error, "status_code", None) != 404:
                raise SandboxFault(f"Cannot read {path} of `{name}`: {explain(error)}") from None
        return packed.getvalue()

    def remove_containers(self) -> None:
        for container in self._containers.values():
            with suppress(*ENGINE_ERRORS):
                self._api.remove_container(container, force=True, v=True)

    def remove_volumes(self) -> None:
        for volume in self._volumes.values():
            with suppress(*ENGINE_ERRORS):  # The janitor removes one that is still in use.
                self._api.remove_volume(volume, force=True)

    def _drain(self, output: Any, deadline: float) -> None:
        output.settimeout(_POLL_SECONDS)
        while time.monotonic() < deadline:
            self._stop.check()
            with suppress(TimeoutError):
                if not output.recv(1 << 16):
                    return

    def _await(self, service: Service) -> None:
        name = service.name
        if service.runs_once:
            deadline = time.monotonic() + _ONE_OFF_SECONDS
            while not self._has_ended(name):
                if time.monotonic() > deadline:
                    raise self._fault(name, f"did not end in {_ONE_OFF_SECONDS} seconds")
                self._stop.sleep(_POLL_SECONDS)
        elif (probe := service.health or self._probe_of_image(service.image)) and probe.command:
            deadline = time.monotonic() + probe.patience
            while not self.run(name, probe.command, probe.seconds, None):
                if self._has_ended(name) or time.monotonic() > deadline:
                    raise self._fault(name, "did not become healthy")
                self._stop.sleep(5 * _POLL_SECONDS)

    def _probe_of_image(self, image: str) -> Probe | None:
        check = self._images.get(image).attrs["Config"].get("Healthcheck") or {}
        interval, timeout, start = (
            check.get(key, 0) / 1e9 for key in ("Interval", "Timeout", "StartPeriod")
        )
        return Probe.of(check.get("Test") or (), interval, timeout, start, check.get("Retries", 0))

    def _has_ended(self, name: str) -> bool:
        """Whether the service has ended. Raises SandboxFault if it did so with an error."""
        state = self._api.inspect_container(self._containers[name])["State"]
        if not state["Running"] and state["ExitCode"]:
            raise self._fault(name, f"ended with code {state['ExitCode']}")
        return not state["Running"]

    def _fault(self, name: str, what: str) -> SandboxFault:
        log = b""
        with suppress(*ENGINE_ERRORS):  # The engine may keep no logs.
            log = self._api.logs(self._containers[name], tail=10)
        said = log.decode(errors="replace").strip()[-500:]
        if "in use" in said.lower():
            what += " (services share their ports, so give each its own)"
        return SandboxFault(f"The service `{name}` {what}. {said}".strip())
