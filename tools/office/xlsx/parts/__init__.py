"""The parts of a workbook: sheets, cells, shared strings, styles and Excel tables."""
