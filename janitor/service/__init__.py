"""The service that `janitor serve` runs: its schedule, metrics and messages to systemd."""
