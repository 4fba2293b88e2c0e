"""The parts that several results have. Each module has a part's keys and its text."""
