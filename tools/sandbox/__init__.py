"""Where all model-written code runs."""
