from .errors import ChaomataError as ChaomataError

__version__: str
from .dynamics.gradients import gradient_flow as gradient_flow
from .dynamics.lyapunov import lyapunov_spectrum as lyapunov_spectrum
from .dynamics.pca import state_pca as state_pca
from .machines.load import load_machine as load_machine
from .machines.machine import Machine as Machine
from .networks.network import Network as Network
from .networks.pytorch import from_torch as from_torch
from .networks.storage import load_network as load_network
from .studies.results import load_results as load_results
from .studies.results import study_network as study_network
from .studies.study import Study as Study
from .studies.study import make_study as make_study
from .studies.sweep import sweep as sweep
from .tasks.dataset import Dataset as Dataset
from .tasks.dataset_files import load_dataset as load_dataset
from .tasks.load import sample as sample
from .training.evaluate import Evaluation as Evaluation
from .training.evaluate import evaluate as evaluate
from .training.recipes import RECIPES as RECIPES
from .training.run import Run as Run
from .training.settings import Settings as Settings
from .training.train import train as train
from .dynamics.lengths import accuracy_by_length as accuracy_by_length
from .dynamics.orbits import find_orbits as find_orbits
