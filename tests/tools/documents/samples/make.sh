#!/bin/sh
# Makes the samples as LibreOffice and pandoc write them. The tests need neither program.
set -e
cd "$(dirname "$0")"
for format in docx odt rtf pdf; do soffice --headless --convert-to $format lease.fodt; done
pandoc lease.docx --metadata title=Lease -o lease.epub
pandoc talk.md -o talk.pptx
soffice --headless --convert-to odp talk.pptx
PYTHONPATH=../../../.. python -c "from tests.tools.tables.test_layouts import formatted; formatted().save('formats.xlsx')"
for format in xls ods; do soffice --headless --convert-to $format formats.xlsx; done
rm formats.xlsx
