"""Skills as they lie on the disk, and the tools that read, run and guard them."""
