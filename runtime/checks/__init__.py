"""Tests in code of what the model says and does."""
