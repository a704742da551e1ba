"""Figures and HTML pages, drawn from results alone."""

import lazy_loader

# `chaomata.plots` is looked up as an attribute of this package.
__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, ["plots"])
