"""janitor as a daemon: scheduler, metrics, logs and systemd."""
