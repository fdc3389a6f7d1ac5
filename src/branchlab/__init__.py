"""Find the branches of clusters, and test whether they are significant.

The public names are listed in ``__init__.pyi``, and each is imported at its first use.
"""

import lazy_loader

__version__ = "0.4.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
