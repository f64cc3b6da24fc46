"""The record of every run: its events, their stores, and the state that they fold to."""
