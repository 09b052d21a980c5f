"""What the fork server imports, so that a new engine has nothing left to load."""

import gc
import importlib

# What the imports make lives on. Searching it for garbage would slow the start, and each engine would copy its pages.
gc.disable()
importlib.import_module("server.engine.main")
gc.freeze()
gc.enable()
