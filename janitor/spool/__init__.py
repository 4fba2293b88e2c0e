"""Reading a spool. Below a root, all access is relative to open directories and follows no link."""
