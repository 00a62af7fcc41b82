"""The consultation, and a function for each other thing that a person does. All three faces call these.

`__init__.pyi` lists them. Each loads on first use, so that help and the first screen wait for no numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
