"""The paper's study, claims and figures, on top of the library. `docs/paper.md` gives the method."""

import lazy_loader

# `chaomata.plots` is looked up as an attribute of this package.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["plots"])
