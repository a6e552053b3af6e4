"""Runs in the sandbox image: copies its Python to a folder, with every library that it loads.

Started through its own loader, the copy runs in any Linux image. Python 3.8, the standard library.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

UNUSED = shutil.ignore_patterns("test", "*-packages", "config-*", "sitecustomize.py", "ensurepip")


def copy_python(target: Path) -> None:
    library = Path(os.__file__).parent
    for folder in ("bin", "lib"):
        shutil.rmtree(target / folder, ignore_errors=True)  # Left by a copy that was cut short.
    shutil.copytree(library, target / "lib" / library.name, ignore=UNUSED)
    (target / "bin").mkdir()
    shutil.copy(sys.executable, target / "bin" / "python3")
    programs = [os.path.realpath(sys.executable), *map(str, library.glob("lib-dynload/*.so"))]
    loaded = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    for path in set(re.findall(r"(/\S+) \(0x", loaded)):
        name = os.path.basename(path)
        shutil.copy(path, target / "lib" / ("ld.so" if name.startswith("ld-") else name))
    (target / "complete").touch()


if __name__ == "__main__" and not Path(sys.argv[1], "complete").exists():
    copy_python(Path(sys.argv[1]))
