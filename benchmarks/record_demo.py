"""Packs a finished `puzzletune demo` folder as the run that `demo --recorded` shows.

python -m benchmarks.record_demo FOLDER
"""

import io
import json
import re
import sys
import tarfile
from pathlib import Path

from puzzletune.store.recording import ARCHIVE, LABEL

# A folder names the places of its puzzles, its prompt and its config on the machine that ran it.
_CHECKOUT = re.compile(rb'(?<=")/[^"\s]+(?=/(?:puzzles|configs)/)')


def contents(folder):
    settings = json.loads((folder / "result.json").read_text())["settings"]
    label = (
        f"Recorded: this is a stored run of `puzzletune demo --seed {settings['seed']}` on a real "
        f"model, {settings['model'].rpartition('/')[2]}. No model ran on your machine.\n"
    )
    yield LABEL, label.encode()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.name.startswith((".", "report.")):
            yield path.relative_to(folder).as_posix(), _CHECKOUT.sub(b"", path.read_bytes())


if __name__ == "__main__":
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for name, content in contents(Path(sys.argv[1])):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
