"""Reaches hosts. An agent on each one starts processes, and ends them whatever becomes of the controller."""

from weir.agent.channel import Connection, HostLost
from weir.agent.control import Control, HandlerError
from weir.agent.host import Completed, Host
from weir.agent.process import Process
from weir.agent.site import Port, Site

__all__ = ["Completed", "Connection", "Control", "HandlerError", "Host", "HostLost", "Port", "Process", "Site"]
