"""The records that data flows through, and their forms in files."""
