# A project that uses an exported folder. With MODEL set, that folder makes its own flash image.
cmake_minimum_required(VERSION 3.20)
project(program C CXX)

set(EXPORTED out CACHE STRING "What tazzina export wrote")
add_subdirectory(${EXPORTED})
if(MODEL)
  tazzina_build(IMAGE quantised "${MODEL}" --tensors quantised.npz)
endif()

add_compile_options(-pedantic -Wall -Wextra -Wconversion -Wdouble-promotion -Wshadow -Werror)
configure_file(${SOURCE} program.c COPYONLY)
configure_file(${SOURCE} program.cpp COPYONLY)
foreach(language c cpp)
  add_executable(from_${language} ${CMAKE_CURRENT_BINARY_DIR}/program.${language} ${STARTUP})
  target_link_libraries(from_${language} PRIVATE tazzina)
  # Neither program needs the C++ library, which newlib's package lacks.
  set_target_properties(from_${language} PROPERTIES C_STANDARD 99 CXX_STANDARD 11 LINKER_LANGUAGE C)
endforeach()
