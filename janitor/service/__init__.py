"""The service that `janitor serve` runs: its schedule, metrics, logs and messages to systemd."""
