"""Coverage Coach. The names in `__init__.pyi` are the whole interface for plugins, built-in or not.

Each is imported when it is first used, so that a command which needs few of them starts fast.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
