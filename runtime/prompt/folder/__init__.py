"""What a model is shown of the folder, and in which order."""
