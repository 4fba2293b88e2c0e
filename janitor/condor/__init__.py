"""Talking to HTCondor. Start with `queue`. The folder `worker` runs in a child process."""
