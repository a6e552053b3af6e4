"""Types the first machine's `ray` commands from docs/scale.md, then starts sandboxes there.

tests/sandbox/test_ray.py starts this in a network namespace of its own, which has only loopback.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.ray_scenario import bring_loopback_up

DRIVER = """
import sys
from puzzletune.sandbox.cluster import SMALLEST, ClusterBackend
ClusterBackend(sys.argv[1], "namespace", None, SMALLEST).prepare()
"""


def driver(address, home):
    command = [sys.executable, "-c", DRIVER, address]
    environment = os.environ | {"HOME": str(home)}
    return subprocess.run(command, env=environment, capture_output=True, text=True).stderr


def main(folder):
    bring_loopback_up()
    for command in re.findall(r"(?m)^(?:\w+=\w+ )?ray .*", Path("docs/scale.md").read_text()):
        # `ray start --address` always looks for a route to the internet, which no test may do.
        if "FIRST_MACHINE" not in command:
            subprocess.run(command, shell=True, check=True)
    seen = {
        "node": driver("127.0.0.1:6379", folder),
        "client": driver("ray://127.0.0.1:10001", folder),
        "no token": driver("127.0.0.1:6379", folder / "elsewhere"),
    }
    (folder / "seen.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
