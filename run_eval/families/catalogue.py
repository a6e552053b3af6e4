"""Every family, by name."""

from run_eval.families.base import Family
from run_eval.families.lamplighter import Lamplighter
from run_eval.families.mirror_floor import MirrorFloor
from run_eval.families.mule_train import MuleTrain
from run_eval.families.no_echo import NoEcho
from run_eval.families.pond_park import PondPark
from run_eval.families.shy_grid import ShyGrid
from run_eval.families.smugglers_coves import SmugglersCoves
from run_eval.families.spliced_rope import SplicedRope
from run_eval.families.stutter_free import StutterFree
from run_eval.families.turning_tray import TurningTray
from run_eval.families.vowel_drift import VowelDrift
from run_eval.families.zero_tail import ZeroTail

_ALL: tuple[type[Family], ...] = (
    Lamplighter,
    MirrorFloor,
    MuleTrain,
    NoEcho,
    PondPark,
    ShyGrid,
    SmugglersCoves,
    SplicedRope,
    StutterFree,
    TurningTray,
    VowelDrift,
    ZeroTail,
)
FAMILIES = {family.name: family for family in _ALL}
