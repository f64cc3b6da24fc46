"""What the model is shown, and how it is asked."""
