"""What code in the sandbox can import by its bare name."""
