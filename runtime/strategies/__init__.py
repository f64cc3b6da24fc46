"""The ways to do a job, one to a file. The general tool loop is the last resort of them all."""
