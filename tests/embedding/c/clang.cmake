# Clang and LLD, with GCC's newlib.
include(${CMAKE_CURRENT_LIST_DIR}/gcc.cmake)
function(gcc_file variable name)
  execute_process(COMMAND arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -print-file-name=${name}
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${variable} "${${variable}} ${path}" PARENT_SCOPE)
endfunction()

set(CMAKE_C_COMPILER clang)
set(CMAKE_CXX_COMPILER clang++)
# CMake reads this file more than once.
set(headers)
set(CMAKE_C_STANDARD_LIBRARIES_INIT)
gcc_file(headers ../../../arm-none-eabi/include)
foreach(language C CXX)
  string(APPEND CMAKE_${language}_FLAGS_INIT " --target=thumbv7em-none-eabihf -isystem ${headers}")
endforeach()
foreach(name crti.o rdimon-crt0.o libc.a librdimon.a libgcc.a crtn.o)
  gcc_file(CMAKE_C_STANDARD_LIBRARIES_INIT ${name})
endforeach()
set(CMAKE_EXE_LINKER_FLAGS_INIT "-nostdlib ${memory}")
