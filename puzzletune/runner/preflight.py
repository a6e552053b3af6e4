"""The checks of the tasks, the machine and the sandbox that come before any spending."""

import importlib.util
import itertools
import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from puzzletune.core.arm import Arm
from puzzletune.core.sandbox import SMALLEST
from puzzletune.core.stop import Stop
from puzzletune.core.task import GradingContext, Task
from puzzletune.errors import InputError, SandboxError, Unusable
from puzzletune.models.provider import Provider
from puzzletune.sandbox.backend import Backend
from puzzletune.sandbox.settings import BUILT_IN, SandboxSettings
from puzzletune.text.console import say, warn
from puzzletune.text.wording import count, first_problems

_FILES_PER_ROLLOUT = 8
_FILES_BESIDES = 64
# Some kernels put idle tunnel devices in every network namespace, so only those that are up count.
_INTERFACES_UP = """
import fcntl, socket, struct
SIOCGIFFLAGS, IFF_UP = 0x8913, 1
for _, name in socket.if_nameindex():
    reply = fcntl.ioctl(socket.socket(), SIOCGIFFLAGS, struct.pack("16s24x", name.encode()))
    if struct.unpack_from("16xH", reply)[0] & IFF_UP:
        print(name)
"""


def usable_tasks(tasks: Sequence[Task], arms: Iterable[Arm]) -> list[Task]:
    """The tasks, less those that some arm cannot see, so that all arms get the same ones."""
    arms = list(arms)
    check_time_limits(tasks, arms)
    for arm, task in itertools.product(arms, tasks):
        arm.agent.check(task)
    specs = [model for arm in arms for model in arm.agent.models(arm)]
    blind = [spec.name for spec in specs if not Provider(spec).sees_images]
    left_out = [task.name for task in tasks if task.images and blind]
    if left_out:
        message = (
            f"{blind[0]} is not known to see images (if it does, pass --vision), so "
            f"{len(left_out)} puzzles with images are left out: {', '.join(left_out)}"
        )
        if len(left_out) == len(tasks):
            raise InputError(message)
        say(message)
    return [task for task in tasks if not (task.images and blind)]


def checked_backend(settings: SandboxSettings, parallel: int, hidden: list[Path]) -> Backend:
    """The backend, ready and checked. `hidden` are the folders that no sandbox may see."""
    from puzzletune.sandbox.choose import choose_backend  # It needs Linux.

    check_machine(parallel, settings)
    if settings.ray:
        backend = _cluster(settings, settings.ray)
    else:
        backend = choose_backend(settings.sandbox, settings.image, hidden)
    check_no_network(backend)
    return backend


def _cluster(settings: SandboxSettings, address: str) -> Backend:
    if settings.sandbox not in BUILT_IN:
        raise InputError(
            f"--ray works with --sandbox {', '.join(BUILT_IN)} only. Drop one of them."
        )
    if not importlib.util.find_spec("ray"):
        raise InputError("--ray needs the `ray` extra. In the checkout: pip install '.[ray]'")
    from puzzletune.sandbox.cluster import ClusterBackend

    backend = ClusterBackend(address, settings.sandbox, settings.image, settings.limits)
    backend.prepare()
    return backend


def check_machine(parallel: int, settings: SandboxSettings) -> None:
    """Makes room for the files that --parallel keeps open, and warns if it crowds the cores."""
    import resource  # Windows lacks it, and needs it for no job that it can run.

    needed = _FILES_BESIDES + _FILES_PER_ROLLOUT * parallel
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < needed:  # No limit is -1.
        if 0 <= hard < needed:
            raise InputError(
                f"--parallel {parallel} needs {needed} open files, and the limit is "
                f"{hard}. Lower --parallel, or raise the limit (`ulimit -Hn`)."
            )
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    cores = os.cpu_count() or 1
    if not settings.ray and parallel > 1 and parallel * settings.cpus > cores:
        warn(
            f"--parallel {parallel} with {settings.cpus:g} CPUs each is more than "
            f"this machine's {cores}. Starved commands time out, which skews the result."
        )


def check_time_limits(tasks: Sequence[Task], arms: Sequence[Arm]) -> None:
    timeout = min((arm.timeout for arm in arms), default=0)
    if longer := [task.time_limit for task in tasks if (task.time_limit or 0) > timeout > 0]:
        warn(
            f"--timeout {timeout:g} is less than the time limit of {count(len(longer), 'task')}. "
            f"To honour every limit, pass --timeout {max(filter(None, longer)):g}."
        )


def prepare_tasks(tasks: Sequence[Task], context: GradingContext) -> dict[str, str]:
    """Calls each task's `prepare`, and returns the tasks to set aside, with the reasons."""
    slow = [task for task in tasks if type(task).prepare is not Task.prepare]
    problems, unusable = [], {}
    for number, task in enumerate(slow, 1):
        say(f"Preparing {task.name} ({number} of {len(slow)}).")
        try:
            task.prepare(context)
        except Unusable as error:
            unusable[task.name] = str(error)
        except InputError as error:
            problems.append(str(error))
    if problems := list(dict.fromkeys(problems)):
        remedy = "To go on without some tasks, name the others with --task or --tasks-from."
        raise InputError("\n".join([*first_problems(problems, str), remedy]))
    return unusable


def check_no_network(backend: Backend) -> None:
    """Reads a sandbox's interfaces, and sends nothing."""
    interfaces = python_in(backend, _INTERFACES_UP).split()
    if outward := [name for name in interfaces if name != "lo"]:
        raise SandboxError(
            f"The {backend.name} sandbox has a network ({', '.join(outward)}), so an agent could "
            "look up answers. Choose another --sandbox, or an engine that honours `--network none`."
        )


def python_in(backend: Backend, program: str) -> str:
    """What a program of ours prints in a fresh sandbox."""
    with backend.open(SMALLEST, Stop()) as sandbox:
        result = sandbox.run(f"python3 -I -c {shlex.quote(program)}", 120)
    if result.returncode:
        raise SandboxError(
            f"A check failed in the {backend.name} sandbox: {result.output.strip()[-300:]}\n"
            "It needs bash and a whole Python 3.8 or later. Check --image and --sandbox."
        )
    return result.output
