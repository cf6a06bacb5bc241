"""What clients wrap around their messages: PROXY headers and WebSocket frames."""

from coach_plugins.framing.proxy import proxy_header
from coach_plugins.framing.websocket import ORIGIN, WebSocketEnd, frame, websocket

__all__ = ["ORIGIN", "WebSocketEnd", "frame", "proxy_header", "websocket"]
