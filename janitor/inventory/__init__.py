"""The one walk over the spool, and what it found. Nothing here writes to the disk.

A `survey` finds the jobs' directories and asks the queue about them. `walk.refresh` reads each
directory into an `Inventory`, and returns a `Usage`, which every report queries.
"""
