# Made by `tazzina export`, for the @PLATFORM@.
#
#   add_subdirectory(tazzina)
#   target_link_libraries(firmware PRIVATE tazzina)

cmake_minimum_required(VERSION 3.20)

if(NOT CMAKE_C_COMPILER_LOADED)
  message(FATAL_ERROR "tazzina's flash images are C files: add C to the languages of project()")
endif()

# The flash images are compiled as part of the program, so they get its core and float ABI.
add_library(tazzina INTERFACE)
set(images @IMAGES@)
list(TRANSFORM images PREPEND "${CMAKE_CURRENT_LIST_DIR}/")
set_target_properties(tazzina PROPERTIES
  INTERFACE_SOURCES "${images}"
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/@HEADERS@"
  INTERFACE_LINK_LIBRARIES "${CMAKE_CURRENT_LIST_DIR}/@LIBRARIES@@LIBRARY@")

# Arm's and IAR's linkers drop unused functions without being asked.
if(CMAKE_C_COMPILER_ID MATCHES "^(GNU|Clang)$" AND NOT APPLE AND NOT WIN32)
  target_link_options(tazzina INTERFACE "LINKER:--gc-sections")
endif()

# Makes the target from models, in place of the files in this folder, and again when any file that
# went into them changes. After each IMAGE and its name come the arguments of `tazzina build`.
#
#   tazzina_build(IMAGE kws kws.tflite --labels words.txt
#                 IMAGE wake wake.onnx --calibrate clips)
function(tazzina_build)
  find_program(TAZZINA_COMMAND tazzina REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  if(TARGET tazzina_files OR NOT ARGN MATCHES "^IMAGE;")
    message(FATAL_ERROR "call tazzina_build(IMAGE NAME MODEL [FLAG...] [IMAGE ...]) once")
  endif()
  set(names)
  foreach(argument IN LISTS ARGN)
    if(argument STREQUAL "IMAGE")
      set(name "")
    elseif(NOT name STREQUAL "")
      list(APPEND arguments_of_${name} "${argument}")
    elseif(argument MATCHES "^[A-Za-z0-9_]+$" AND NOT argument IN_LIST names)
      set(name "${argument}")
      list(APPEND names "${name}")
    else()
      message(FATAL_ERROR "tazzina_build: give each IMAGE a name of its own, of letters, digits and _")
    endif()
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/tazzina-built")
  file(MAKE_DIRECTORY "${folder}")
  set(images)
  set(sources)
  foreach(name IN LISTS names)
    if(NOT arguments_of_${name} MATCHES "(^|;)--(board|core)[;=]")
      list(APPEND arguments_of_${name} @BUILD_FLAGS@)
    endif()
    add_custom_command(OUTPUT "${folder}/${name}.bin"
      COMMAND "${TAZZINA_COMMAND}" build ${arguments_of_${name}}
        --depfile "${folder}/${name}.d" -o "${folder}/${name}.bin"
      DEPENDS "${TAZZINA_COMMAND}" DEPFILE "${folder}/${name}.d"
      WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
    list(APPEND images "${folder}/${name}.bin")
    list(APPEND sources "${folder}/${name}_image.c")
  endforeach()

  # A new model may need other kernels and another arena, so the library and the header follow.
  set(products "${folder}/@LIBRARY@" "${folder}/tazzina.h" ${sources})
  add_custom_command(OUTPUT ${products}
    COMMAND "${TAZZINA_COMMAND}" export ${images} @EXPORT_FLAGS@ -o "${folder}"
    DEPENDS ${images} VERBATIM)
  add_custom_target(tazzina_files DEPENDS ${products})
  add_dependencies(tazzina tazzina_files)
  set_target_properties(tazzina PROPERTIES
    INTERFACE_SOURCES "${sources}"
    INTERFACE_INCLUDE_DIRECTORIES "${folder}"
    INTERFACE_LINK_LIBRARIES "${folder}/@LIBRARY@")
endfunction()
