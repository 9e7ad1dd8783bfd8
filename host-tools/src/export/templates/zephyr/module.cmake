# Made by `tazzina export`.

if(CONFIG_TAZZINA)
  set(exported_abi @FLOAT_ABI@)
  if(CONFIG_FP_HARDABI AND exported_abi STREQUAL "soft")
    message(FATAL_ERROR "tazzina has the soft float ABI: export it with --float-abi hard")
  elseif(NOT CONFIG_FP_HARDABI AND exported_abi STREQUAL "hard")
    message(FATAL_ERROR "tazzina has the hard float ABI: set CONFIG_FPU=y, or export it with --float-abi soft")
  endif()
  add_subdirectory("${ZEPHYR_CURRENT_MODULE_DIR}" tazzina)
endif()
