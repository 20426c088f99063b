from .frames import from_array as from_array
from .radars import FMCW as FMCW
from .radars import UWB as UWB
