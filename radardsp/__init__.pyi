from .frames import from_array as from_array
from .radars import FMCW as FMCW
from .radars import UWB as UWB
from .readers.dispatch import read as read
from .storage import load as load
from .storage import save as save
from .study.reading import read_study as read_study
