"""Every family, by name."""

from puzzletune.tasks.families.base import Family
from puzzletune.tasks.families.expert.favours import Favours
from puzzletune.tasks.families.expert.lever_maze import LeverMaze
from puzzletune.tasks.families.expert.night_watch import NightWatch
from puzzletune.tasks.families.expert.red_tape import RedTape
from puzzletune.tasks.families.expert.two_vows import TwoVows
from puzzletune.tasks.families.expert.zero_waste import ZeroWaste
from puzzletune.tasks.families.lamplighter import Lamplighter
from puzzletune.tasks.families.mirror_floor import MirrorFloor
from puzzletune.tasks.families.mule_train import MuleTrain
from puzzletune.tasks.families.no_echo import NoEcho
from puzzletune.tasks.families.pond_park import PondPark
from puzzletune.tasks.families.shy_grid import ShyGrid
from puzzletune.tasks.families.smugglers_coves import SmugglersCoves
from puzzletune.tasks.families.spliced_rope import SplicedRope
from puzzletune.tasks.families.stutter_free import StutterFree
from puzzletune.tasks.families.turning_tray import TurningTray
from puzzletune.tasks.families.vowel_drift import VowelDrift
from puzzletune.tasks.families.zero_tail import ZeroTail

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
    Favours,
    LeverMaze,
    NightWatch,
    RedTape,
    TwoVows,
    ZeroWaste,
)
FAMILIES = {family.name: family for family in _ALL}
