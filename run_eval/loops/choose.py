"""Which arm a search starts from."""

from run_eval.arms import Arm, load_arms
from run_eval.loops.agent import load_loop_arm
from run_eval.settings import Settings


def arms_to_optimize(settings: Settings) -> list[Arm]:
    return [load_loop_arm(settings.loop, settings)] if settings.loop else load_arms(settings)
