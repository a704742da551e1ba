from .errors import ChaomataError as ChaomataError

__version__: str
from .machines.load import load_machine as load_machine
from .machines.machine import Machine as Machine
from .tasks.dataset import Dataset as Dataset
from .tasks.dataset_files import load_dataset as load_dataset
