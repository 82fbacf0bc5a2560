#!/bin/sh
# Prints the C source of the table in assets.h, which holds the files that are named.
set -eu
echo '#include "output/report/assets.h"'
echo 'const struct asset assets[] = {'
for file; do
    echo "{\"${file##*/}\", \"\""
    od -An -v -tx1 "$file" | sed 's/ /\\x/g; s/.*/"&"/'
    echo '},'
done
echo '{0}};'
