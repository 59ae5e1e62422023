"""Commands that read a job's config, or set up its run."""
