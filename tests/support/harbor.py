"""Small Harbor tasks and git histories for tests."""

import os
import subprocess

from tests.support.repositories import write_files

VERIFIER = """\
#!/bin/bash
echo "found: $(cat answer)"
[ "$(cat answer)" = 42 ]
echo $(($? == 0)) > /logs/verifier/reward.txt
"""


def write_task(folder, config="", image="unused", files=None):
    """`config` goes on from the table [environment]. A file that is None is left out."""
    named = f'docker_image = "{image}"\n' if image else ""
    usual = {
        "task.toml": f"[environment]\n{named}{config}\n",
        "instruction.md": f"Write 42 to the file `answer` ({folder.name}).\n",
        "tests/test.sh": VERIFIER,
        "solution/solve.sh": "#!/bin/bash\necho 42 > answer\n",
    }
    write_files(folder, {k: v for k, v in (usual | (files or {})).items() if v is not None})
    return folder


def commit(repository, day, message, files):
    write_files(repository, files)
    date = f"2025-03-{day:02}T12:00:00+00:00"
    env = os.environ | {"GIT_COMMITTER_DATE": date, "GIT_CONFIG_GLOBAL": os.devnull}
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", message]):
        subprocess.run([*git, *command], cwd=repository, env=env, check=True)
