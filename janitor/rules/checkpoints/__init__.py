"""What a job's files show about its checkpoints. The rules in `janitor.rules` are built on this."""
