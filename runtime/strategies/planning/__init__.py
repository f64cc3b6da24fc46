"""A goal that is worked on in parts."""
