"""The causes of a full volume or a dead schedd that are not in a job's directory."""
