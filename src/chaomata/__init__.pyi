from .errors import ChaomataError as ChaomataError

__version__: str
