"""One function for each thing that a person does. The app, the commands and the Python functions all call these.

`__init__.pyi` lists them. Each loads on first use, so that help and the first screen wait for no numerical library.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
