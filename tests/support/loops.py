"""Writes loopfiles and benchfiles for tests."""

import yaml

PASS, FAIL = "VERDICT: pass\nEVIDENCE: fine", "VERDICT: fail\nEVIDENCE: not yet"
RETRY = {
    "do": {"role": "executor", "agent": "worker"},
    "crit": {"role": "critic", "agent": "checker", "of": "do"},
}
PLANNED = {
    "plan": {"role": "planner", "agent": "worker"},
    "plan-crit": {"role": "critic", "agent": "checker", "of": "plan"},
    "do": {"role": "executor", "agent": "worker", "after": "plan-crit"},
    "crit": RETRY["crit"],
}


def write_yaml(path, content):
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    return path


def mock(*steps):
    return {"adapter": "mock", "script": list(steps)}


def write_loop(path, graph=RETRY, agents=None, rails=None, **rest):
    loop = {
        "name": "loop",
        "goal": "Reach the goal.",
        "agents": {"worker": mock(), "checker": mock()} | (agents or {}),
        "graph": graph,
        "rails": {"max_iterations": 4, "max_cost_usd": 5} | (rails or {}),
    }
    return write_yaml(path, loop | rest)


def write_bench(folder, configs, **rest):
    listed = [{"id": name, **config} for name, config in configs.items()]
    bench = {"name": "trial", "task": "a label", "repeat": 1, "configs": listed}
    return write_yaml(folder / "trial.bench.yaml", bench | rest)
