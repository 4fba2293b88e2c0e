"""Talking to HTCondor. The bindings load only in a child process; see `worker`."""
