"""MQTT 3.1, 3.1.1 and 5 as a Coverage Coach grammar."""

from coach_mqtt import names

__all__ = ["names"]
