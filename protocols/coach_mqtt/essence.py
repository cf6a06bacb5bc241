"""What a regression test may assert of a broker's message."""

from coach_mqtt.codec import values
from coach_mqtt.table import RAW
from coverage_coach import Message

#: The broker picks these at will: names that it makes up, challenges and words for people.
_CHOSEN = ("assigned_client_id", "authentication_data", "reason_string", "response_information")
#: Limits that it announces, whose defaults change between versions.
_ANNOUNCED = ("maximum_packet_size", "receive_maximum", "topic_alias_maximum")
#: The kinds in which the broker numbers the packet, rather than echoing the other side's number.
_NUMBERED = ("PUBLISH", "PUBREL", "SUBSCRIBE", "UNSUBSCRIBE")


def essence(message: Message) -> Message | None:
    fields = dict(values(message))
    # Which statistics a broker publishes, and when, depends on its version and its build.
    if message.kind == RAW or "$SYS/" in str(fields.get("topic")):
        return None
    if message.kind in _NUMBERED:
        fields.pop("packet_id", None)
    if "properties" in fields:
        # Only the order among user properties has a meaning, and sorting keeps that.
        kept = [pair for pair in fields["properties"] if pair[0] not in _CHOSEN + _ANNOUNCED]
        fields["properties"] = sorted(kept, key=lambda pair: str(pair[0]))
    return Message(message.kind, {name: value for name, value in fields.items() if value != []})
