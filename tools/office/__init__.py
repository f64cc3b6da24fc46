"""Changing docx, xlsx and pptx files in place."""
