# Uses an installed tally, as the second stage of a bootstrap uses the first stage's compiler.
cmake_minimum_required(VERSION 3.18)
project(example LANGUAGES NONE)

find_program(TALLY tally REQUIRED)
add_custom_target(total ALL COMMAND "${TALLY}" sum 1 2 3)
