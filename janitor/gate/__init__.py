"""The start gate: a shadow hook that makes a job's start wait while its files move."""
