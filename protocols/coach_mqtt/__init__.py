"""MQTT 3.1, 3.1.1 and 5 as a Coverage Coach grammar."""

from coach_mqtt import names
from coach_mqtt.grammar import Mqtt

__all__ = ["Mqtt", "names"]
