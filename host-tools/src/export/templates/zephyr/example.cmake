# Made by `tazzina export`. Build it with `west build -b BOARD`.

cmake_minimum_required(VERSION 3.20)
get_filename_component(module "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
list(APPEND EXTRA_ZEPHYR_MODULES "${module}")
find_package(Zephyr REQUIRED HINTS $ENV{ZEPHYR_BASE})
project(example)

target_sources(app PRIVATE main.c)
target_link_libraries(app PRIVATE tazzina)
