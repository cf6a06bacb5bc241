"""Loadable modules: one scriptable stub, built for each version of the plugin interface."""

from coach_mosquitto.modules.library import build_modules, has_stub
from coach_mosquitto.modules.scripts import module_setup

__all__ = ["build_modules", "has_stub", "module_setup"]
