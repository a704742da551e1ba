"""Can a recurrent network learn this state machine, and what do its dynamics have to do with it?"""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so the command starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
