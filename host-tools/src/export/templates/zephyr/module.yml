# Made by `tazzina export`.
name: tazzina
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
