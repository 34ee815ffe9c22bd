#!/bin/sh
# Builds OUTPUT_DIR/lowerlens-tap from LLVM 22's static libraries, unless it is already current.
# LLVM_CONFIG names the llvm-config to use, and CXX the C++ compiler.
set -eu

fail() {
    echo "cannot build lowerlens-tap: $1" >&2
    exit 1
}

if [ $# -ne 1 ]; then
    echo "usage: $0 OUTPUT_DIR" >&2
    exit 2
fi
here=$(cd "$(dirname "$0")" && pwd)
tap=$1/lowerlens-tap
packages="On Debian and Ubuntu, install llvm-22-dev, libzstd-dev, zlib1g-dev and g++."

[ "$(uname -s)" = Linux ] || fail "it needs the --wrap option of a Linux linker."
config=${LLVM_CONFIG:-$(command -v llvm-config-22 || command -v llvm-config || true)}
version=$("$config" --version 2>/dev/null) ||
    fail "no working llvm-config was found. $packages Elsewhere, set LLVM_CONFIG."
[ "${version%%.*}" = 22 ] ||
    fail "it needs LLVM 22, and $config is LLVM $version. $packages Elsewhere, set LLVM_CONFIG."
libdir=$("$config" --libdir)
[ -f "$libdir/libLLVMSelectionDAG.a" ] && [ -f "$("$config" --includedir)/llvm/Pass.h" ] ||
    fail "LLVM $version has no headers or no static libraries. $packages"
cxx=${CXX:-$(command -v c++ || command -v clang++-22 || true)}
command -v "$cxx" >/dev/null || fail "no C++ compiler was found. $packages"

# By content, since a fresh checkout gives every file a new time.
stamp=$({ cat "$here/tap.cpp" "$0"; cksum "$libdir/libLLVMSelectionDAG.a"; } | cksum)
if [ -x "$tap" ] && [ "$(cat "$1/.lowerlens-tap.stamp" 2>/dev/null)" = "$stamp" ]; then
    exit 0
fi

mkdir -p "$1"
work=$(mktemp -d "$1/.lowerlens-tap.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
echo "building $tap with LLVM $version" >&2

# shellcheck disable=SC2046
"$cxx" $("$config" --cxxflags) -DNDEBUG -O1 -c "$here/tap.cpp" -o "$work/tap.o"
flags=$(nm "$work/tap.o" | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

# The source has a weak stub for each target's entry points, which the linker would settle for
# unless it is made to take the target's own objects.
targets=
for target in AMDGPU X86 AArch64 RISCV NVPTX; do
    [ -f "$libdir/libLLVM${target}CodeGen.a" ] || continue
    targets="$targets $target"
    for part in CodeGen Desc Info AsmParser; do
        library=$libdir/libLLVM$target$part.a
        [ ! -f "$library" ] || flags="$flags -Wl,--whole-archive $library -Wl,--no-whole-archive"
    done
done

# The tap ships inside packages, so it takes all that it can from static libraries.
system=
for library in $("$config" --link-static --system-libs); do
    case $library in
    -lz | -lzstd)
        archive=$("$cxx" -print-file-name="lib${library#-l}.a")
        [ ! -f "$archive" ] || library=$archive
        ;;
    -lxml2 | *z3*) continue ;;
    esac
    system="$system $library"
done

# Without relocations to apply, it also starts faster.
# shellcheck disable=SC2046,SC2086
"$cxx" "$work/tap.o" $flags -L"$libdir" -lLLVMOptDriver \
    $("$config" --link-static --libs $targets mirparser passes irprinter plugins) $system \
    -no-pie -s -pthread -static-libstdc++ -static-libgcc -Wl,--gc-sections,--as-needed \
    -o "$work/lowerlens-tap" || fail "linking failed. $packages"
mv -f "$work/lowerlens-tap" "$tap"
echo "$stamp" >"$1/.lowerlens-tap.stamp"
