"""A job's scenarios: made from its config, judged, described and written."""
