"""Jobs from start to end. `job.py` holds what each one has: a session, an output and a record."""
