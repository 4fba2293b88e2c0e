"""The code that talks to HTCondor.

Start reading at `queue.py`. The code in `worker/` runs in a child process.
"""
