"""Outlives the harness by a moment, to remove the containers and volumes that it left.

A sandbox that was started removes itself. Run by path, with the harness's label as argument.
"""

import sys
import time
from contextlib import suppress

if __name__ == "__main__":
    sys.stdin.read()  # Returns when the harness has ended, however it did.
    import docker

    for pause in (0, 3):  # The engine may still be creating one.
        time.sleep(pause)
        with suppress(docker.errors.DockerException, OSError):
            api = docker.from_env().api
            for container in api.containers(all=True, filters={"label": sys.argv[1]}):
                with suppress(docker.errors.APIError):
                    api.remove_container(container["Id"], force=True, v=True)
            for volume in api.volumes(filters={"label": sys.argv[1]}).get("Volumes") or ():
                with suppress(docker.errors.APIError):
                    api.remove_volume(volume["Name"], force=True)
