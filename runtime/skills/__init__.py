"""Making a skill from a finished run, and mending one that no longer fits."""
