"""A simulated machine with an instrumented NIC driver and a web server, which writes real ETL files."""

from navigator.demo.machine import SESSION_NAME
from navigator.demo.simulator import CAUSES, DEMO_REQUESTS, STYLES, simulate
from navigator.demo.truth import Truth

__all__ = ["CAUSES", "DEMO_REQUESTS", "SESSION_NAME", "STYLES", "Truth", "simulate"]
