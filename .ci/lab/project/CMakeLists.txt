cmake_minimum_required(VERSION 3.18)
project(tally LANGUAGES CXX)

add_executable(tally src/main.cpp src/median.cpp src/numbers.cpp src/spread.cpp src/sum.cpp)
target_compile_options(tally PRIVATE -Wall)
install(TARGETS tally)

add_custom_target(check
  COMMAND lit --verbose --workers 1 --param "build=${PROJECT_BINARY_DIR}" "${PROJECT_SOURCE_DIR}/test"
  DEPENDS tally
  USES_TERMINAL)
