"""The adapter for amqtt, an MQTT 3.1.1 broker written in Python."""

from coach_amqtt.target import Amqtt

__all__ = ["Amqtt"]
