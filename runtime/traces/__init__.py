"""What can be done with a past run: read it, replay it, export it, undo it or delete it."""
