"""What METAL knows, how it advises, and the models that it delivers.

`__init__.pyi` lists the public surface. Each name loads on first use, so that importing costs no numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
