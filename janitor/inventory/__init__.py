"""The one walk over the spool, and what it found. Nothing here writes to the spool.

A `survey` finds the jobs' directories and asks the queue about them. `Walk.refresh` reads each
directory into an `Inventory`, and returns a `Usage`, which every report queries.
"""
