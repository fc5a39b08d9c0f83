#!/bin/bash
# usage: go.sh FOLDER     A link needs the runtime, which takes minutes to compile under emulation.
# shellcheck source-path=SCRIPTDIR
. "${0%/*}/probe.sh"
tools=$(echo "$1"/pkg/tool/linux_*)
export GOROOT=$1 GOOS=linux GOARCH=${tools##*_}

topic the versions and defaults
for tool in asm compile link; do
	"$tools/$tool" -V=full
done
topic the objects
cat >corpus.go <<'END'
package corpus

type Pair[T any] struct{ A, B T }

func Mix(values map[string]float64, done chan<- Pair[float64]) (sum float64) {
	defer func() { done <- Pair[float64]{sum, 0.1 * 3} }()
	for name, value := range values {
		sum += value*1.5 + float64(len(name)/7)
	}
	return
}
END
# shellcheck disable=SC2016
printf 'TEXT ·nothing(SB),4,$0-0\n\tRET\n' >nothing.s
"$tools/compile" -p corpus -shared -o go.o corpus.go
"$tools/asm" -p corpus -shared -o asm.o nothing.s
files go.o asm.o
