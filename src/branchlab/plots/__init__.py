"""The theme, and the panels that several products share, each drawn on an ``ax`` that the caller owns."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
