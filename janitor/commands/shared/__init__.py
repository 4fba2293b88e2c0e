"""What several commands share: flags, printing, and parts of their reports."""
