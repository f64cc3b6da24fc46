"""From a JSON Schema to the grammar that a reply must follow."""
