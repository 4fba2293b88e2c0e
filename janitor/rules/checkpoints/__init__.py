"""What the rules for checkpoints share: uploads, names, and the facts that they store."""
