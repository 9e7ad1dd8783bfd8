/* The boot ROM runs the first 256 bytes of flash, which then start the program that follows. */
MEMORY {
  BOOT2 : ORIGIN = 0x10000000, LENGTH = 256
}
SECTIONS {
  .boot2 ORIGIN(BOOT2) : { KEEP(*(.boot2)); } > BOOT2
} INSERT BEFORE .text;
ASSERT(ORIGIN(FLASH) == 0x10000100, "on the RP2040, memory.program starts at 0x10000100");
