"""Who and what fills the spool. Nothing here writes.

The walk gives each job's bytes. A `Meter` adds them up, together with the rest of the spool.
"""

from janitor.usage.meter import Meter
from janitor.usage.totals import By, Row, Usage
from janitor.walk.shares import Share

__all__ = ["By", "Meter", "Row", "Share", "Usage"]
