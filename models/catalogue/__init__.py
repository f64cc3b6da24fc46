"""Models by name: finding, downloading and converting their files."""
