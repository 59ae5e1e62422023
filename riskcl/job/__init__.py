"""A config made into a job, with its plan and its outcome."""
