"""Typing values: how numbers, dates and units are spelled, and the SQL that reads them."""
