#!/bin/bash
for file in /startdir/PKGBUILD /pkgdest/*; do
	echo "Checking ${file##*/}"
	namcap "$file" 2>&1 | tee "/logdest/${file##*/}-namcap.log"
done
