# shellcheck shell=bash disable=SC2154
# The recipe asks for the back end of the machine that builds it. A twin needs that one and the target's.
# shellcheck source=/dev/null
source ./subject.sh

cmake() {
	local word words=() back_end

	case $_subject_arch in
	riscv*) back_end=RISCV ;;
	aarch64) back_end=AArch64 ;;
	loong*) back_end=LoongArch ;;
	esac
	for word; do
		[[ $word != *LLVM_TARGETS_TO_BUILD*=* || $word == *=all ]] || word+=";Native${back_end:+;$back_end}"
		words+=("$word")
	done
	command cmake "${words[@]}"
}
