"""The command lines that janitor prints for somebody to run."""
