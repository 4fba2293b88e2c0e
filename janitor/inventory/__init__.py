"""Who and what fills the spool. Nothing here writes.

The walk gives each job's bytes. A `Meter` adds them up, together with the rest of the spool.
"""

from janitor.inventory.meter import Meter
from janitor.inventory.shares import Share
from janitor.inventory.totals import By, Row, Usage

__all__ = ["By", "Meter", "Row", "Share", "Usage"]
