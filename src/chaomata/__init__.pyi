from .errors import ChaomataError as ChaomataError

__version__: str
from .machines.load import load_machine as load_machine
from .machines.machine import Machine as Machine
