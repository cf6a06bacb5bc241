"""The target adapter for the Eclipse Mosquitto broker."""

from coach_mosquitto.target import Mosquitto

__all__ = ["Mosquitto"]
