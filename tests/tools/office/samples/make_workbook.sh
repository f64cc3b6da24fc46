#!/bin/sh
# Makes shop.xlsx as LibreOffice writes it. The tests do not need that program.
set -e
cd "$(dirname "$0")"
mkdir source
PYTHONPATH=../../../.. python -c "from tests.tools.office.workbooks import *; open('source/shop.xlsx', 'wb').write(sales(furnish))"
soffice --headless --convert-to xlsx source/shop.xlsx
rm -r source
