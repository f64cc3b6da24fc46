"""A model that stays loaded in a background process, for later commands to use."""
