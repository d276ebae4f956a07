#!/usr/bin/env bash
# Builds the checkout in the current folder under ASan. Like LLVM's sanitizer scripts, it carries on after a failure.
# After a compile error, the example's sections then report a missing program and a missing build.ninja.
set -u

section() {
  echo "@@@BUILD_STEP $1@@@"
  echo "+ ${*:2}"
  "${@:2}" 2>&1 || echo "@@@STEP_FAILURE@@@"
}

# Without -no-pie, gcc 12's ASan crashes now and then on kernels that randomise 32 bits of an address.
flags="-g -fsanitize=address -fno-pie -no-pie"

section "clean" rm -rf ../installed ../example
section "configure tally" cmake -G Ninja -S . -B ../build -DCMAKE_CXX_FLAGS="$flags" -DCMAKE_INSTALL_PREFIX=../installed
section "build tally" ninja -C ../build install
section "check tally" ninja -C ../build check
section "configure example" cmake -G Ninja -S example -B ../example -DCMAKE_PREFIX_PATH="$PWD/../installed"
section "build example" ninja -C ../example
