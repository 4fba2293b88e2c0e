"""The history of the spool's sizes, in history.db. The service writes it, and reports read it.

`recording` adds to it. `outlook` says when a volume will be full and who causes that, and `since`
says what has grown in a given time. Both compare the present inventory with the history.
"""
